-- Counts the jobs of some queues.
--
-- In:  the queues.
-- Out: for each: ready, of which parked, scheduled, held, running, dead, expired, 1 if it is paused,
--      and for how long the first of its ready jobs has been due.

-- How far to look past the gaps that cancelled jobs left at the front of a line.
local MOST_GAPS = 100

local function first_due(queue, line)
  for place = 0, MOST_GAPS do
    local entry = call('LINDEX', ready_key(queue, line), place)
    local job = entry and load(entry)
    if job or not entry then
      return job and job.due
    end
  end
end

local function longest_wait(queue, scheduled_key)
  local oldest = tonumber(call('ZRANGE', scheduled_key, 0, 0, 'WITHSCORES')[2]) or now()
  for _, line in ipairs(call('ZRANGE', keys_of[queue].lines, 0, -1)) do
    oldest = min(oldest, first_due(queue, line) or oldest)
  end
  return max(now() - oldest, 0)
end

local function count_running(queue)
  local running = 0
  for _, entries in ipairs(call('HVALS', keys_of[queue].leases)) do
    for last = 16, #entries, 16 do
      local size, place = byte(entries, last - 1, last)
      running = running + (place == PACK and size or 1)
    end
  end
  return running
end

meta()
local replies = {}
while more_arguments() do
  local queue = take()
  local ready, parked = count_ready(queue)
  local scheduled_key = keys_of[queue].scheduled
  local due = call('ZCOUNT', scheduled_key, '-inf', now())
  replies[#replies + 1] = {
    max(ready, 0) + due,
    max(parked, 0),
    call('ZCARD', scheduled_key) - due,
    call('HLEN', keys_of[queue].held),
    count_running(queue),
    call('ZCARD', prefix .. 'dead:' .. queue),
    tonumber(call('HGET', prefix .. 'counts', 'expired:' .. queue)) or 0,
    call('SISMEMBER', prefix .. 'paused', queue),
    longest_wait(queue, scheduled_key),
  }
end
return replies
