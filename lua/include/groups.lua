-- The end of a group's members, and with the last of them the end of the group.
--
-- A purge takes several steps, and a later one would take the callbacks of a group that an earlier
-- one emptied. So such a group waits in `emptied:<queue>` until the purge is over. `purges` says
-- when each queue's purge counts as abandoned, and then workers finish its groups.

local PURGE_SILENCE = 10 * 1000000

local function finish(group)
  local succeeded = group.succeeded == group.total and group.stopped == 0
  local callbacks = cmsgpack.unpack(get(group.key, 'callbacks'))
  group.phase = groups.FINISHED
  set(group.key, 'state', false)
  set(group.key, 'callbacks', false)
  call('ZREM', prefix .. 'groups', group.id)
  call('SET', prefix .. 'finished:' .. group.id, groups.encode(group), 'PX', group.ttl)
  hint(group.id)
  for index = 1, #callbacks, 2 do
    if succeeded or callbacks[index] == 'finish' then
      local head, body = templates.open(callbacks[index + 1])
      store_job(head, body)
    else
      templates.drop(callbacks[index + 1])
    end
  end
end

local function is_over(group)
  return group.phase == groups.SEALED and group.succeeded + group.failed + group.cancelled == group.total
end

function groups.save_or_finish(group)
  if is_over(group) then
    finish(group)
  else
    groups.save(group)
  end
end

-- `outcome` is "succeeded", "failed" or "cancelled".
function groups.leave(job, outcome)
  for _, id in ipairs(job.groups) do
    local group = call('SREM', groups.members_key(id), job.id) == 1 and groups.load(id)
    if group then
      group[outcome] = group[outcome] + 1
      if job.is_purged and is_over(group) then
        groups.save(group)
        call('SADD', prefix .. 'emptied:' .. job.queue, id)
        call('ZADD', prefix .. 'purges', now() + PURGE_SILENCE, job.queue)
      else
        groups.save_or_finish(group)
      end
    end
  end
end

function groups.note_purge_step(queue)
  call('ZADD', prefix .. 'purges', 'XX', now() + PURGE_SILENCE, queue)
end

-- Finishes a bounded number of the groups that a purge of `queue` emptied. Returns whether any are left.
function groups.finish_emptied(queue)
  local key = prefix .. 'emptied:' .. queue
  for _, id in ipairs(call('SPOP', key, '128')) do
    local group = groups.load(id)
    if group then
      groups.save_or_finish(group)
    end
  end
  local left = call('EXISTS', key) == 1
  if not left then
    call('ZREM', prefix .. 'purges', queue)
  end
  commit()
  return left
end

function groups.finish_abandoned()
  local queue = call('ZRANGE', prefix .. 'purges', '-inf', now(), 'BYSCORE', 'LIMIT', '0', '1')[1]
  return queue and groups.finish_emptied(queue)
end
