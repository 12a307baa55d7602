-- Groups, and which jobs are their members. `groups.lua` ends them.
--
-- `group:<id>` has a group's state and its callbacks, and `members:<id>` the jobs that have not
-- ended. That set decides: a job's rules also name groups that it has left, or is a callback of.

groups = { FILLING = 0, SEALED = 1, FINISHED = 2 }

local STATE = '<BBddddddHc0'

function groups.key(id)
  return prefix .. 'group:' .. id
end

function groups.members_key(id)
  return prefix .. 'members:' .. id
end

function groups.load(id)
  local key = groups.key(id)
  local state = get(key, 'state')
  if not state then
    return nil
  end
  local phase, stopped, created, ttl, total, succeeded, failed, cancelled, name = decode(STATE, state)
  return {
    id = id, key = key, phase = phase, stopped = stopped, created = created, ttl = ttl, total = total,
    succeeded = succeeded, failed = failed, cancelled = cancelled, name = name,
  }
end

function groups.encode(group)
  return encode(STATE, group.phase, group.stopped, group.created, group.ttl, group.total,
    group.succeeded, group.failed, group.cancelled, #group.name, group.name)
end

function groups.save(group)
  set(group.key, 'state', groups.encode(group))
end

function groups.count(id, change)
  local group = groups.load(id)
  if group then
    group.total = group.total + change
    groups.save(group)
  end
end

-- The groups that waited for `job` wait for the job that it merges into.
function groups.hand_over(job, into)
  for _, id in ipairs(job.groups) do
    local key = groups.members_key(id)
    if call('SISMEMBER', key, job.id) == 1 then
      if call('SADD', key, into.id) == 1 then
        into.rules = into.rules .. encode(RULE, GROUP, 0, 0, #id, id)
      else
        groups.count(id, -1)
      end
      call('SREM', key, job.id)
    end
  end
end
