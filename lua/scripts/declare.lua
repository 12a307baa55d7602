-- Notes that a worker lives and which chain steps it links, and forgets the workers that have died.
-- Since every worker calls it now and then, it also finishes what an abandoned purge has left.
--
-- In:  the worker's id; its description; its steps, or nothing if it links none that another could
--      lack; how long it is to be believed, or 0 if it has stopped.
-- Out: the roster's version, and the steps of each live worker.

local STEPS, ALIVE, WORKERS = prefix .. 'steps', prefix .. 'alive', prefix .. 'workers'
local worker, description, steps, ttl = take(), take(), take(), take_number()
local version = meta().roster

call('ZADD', ALIVE, now() + ttl, worker)
call('HSET', WORKERS, worker, description)
local changed = steps ~= '' and call('HSET', STEPS, worker, steps) == 1
for _, gone in ipairs(call('ZRANGE', ALIVE, '-inf', now(), 'BYSCORE')) do
  call('ZREM', ALIVE, gone)
  call('HDEL', WORKERS, gone)
  changed = call('HDEL', STEPS, gone) == 1 or changed
end
if changed then
  version = tick()
  call('HSET', META, 'roster', string.format('%.0f', version))
  save_meta()
end
groups.finish_abandoned()
return { version, call('HVALS', STEPS) }
