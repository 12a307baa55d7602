-- Counts a queue's jobs.
--
-- In:  the queue.
-- Out: ready, of which parked, scheduled, held, running, dead, and 1 if it is paused.

meta()
local queue = take()
local ready, parked = count_ready(queue)
local scheduled_key = prefix .. 'scheduled:' .. queue
local due = call('ZCOUNT', scheduled_key, '-inf', now())

local running = 0
for _, entries in ipairs(call('HVALS', leases_key(queue))) do
  for last = 16, #entries, 16 do
    local size, place = byte(entries, last - 1, last)
    running = running + (place == PACK and size or 1)
  end
end

return {
  math.max(ready, 0) + due,
  math.max(parked, 0),
  call('ZCARD', scheduled_key) - due,
  call('HLEN', held_key(queue)),
  running,
  call('ZCARD', prefix .. 'dead:' .. queue),
  call('SISMEMBER', prefix .. 'paused', queue),
}
