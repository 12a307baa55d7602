-- The end of a group's members, and with the last of them the end of the group.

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

function groups.save_or_finish(group)
  if group.phase == groups.SEALED and group.succeeded + group.failed + group.cancelled == group.total then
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
      groups.save_or_finish(group)
    end
  end
end
