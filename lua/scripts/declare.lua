-- Notes which chain steps a live worker links, and forgets the workers that have died.
--
-- In:  the worker's id; its steps, or nothing if it links none that another could lack; how long
--      it is to be believed, or 0 if it has stopped.
-- Out: the roster's version, and the steps of each live worker.

local STEPS, ALIVE = prefix .. 'steps', prefix .. 'alive'
local worker, steps, ttl = take(), take(), take_number()
local version, changed = meta().roster, false

if steps ~= '' then
  call('ZADD', ALIVE, now() + ttl, worker)
  changed = call('HSET', STEPS, worker, steps) == 1
end
for _, gone in ipairs(call('ZRANGE', ALIVE, '-inf', now(), 'BYSCORE')) do
  call('ZREM', ALIVE, gone)
  call('HDEL', STEPS, gone)
  changed = true
end
if changed then
  version = tick()
  call('HSET', META, 'roster', string.format('%.0f', version))
  save_meta()
end
return { version, call('HVALS', STEPS) }
