-- Copies what every partition must know from the first to the others: the roster's version, which
-- claims report, and the paused queues.
--
-- In:  "read", and the number of partitions that the caller knows of, to which the stored number is
--      raised; or "write", and the rest of what "read" gave.
-- Out: "read": the number of partitions, this copy's version, the roster's, and the paused queues.

local PAUSED, verb = prefix .. 'paused', take()
local roster = meta().roster

if verb == 'read' then
  local known, stored = take_number(), tonumber(call('HGET', META, 'partitions')) or 1
  if known > stored then
    -- A new roster is what makes workers look at the number.
    stored, roster = known, tick()
    call('HSET', META, 'partitions', stored, 'roster', string.format('%.0f', roster))
  end
  local version = tick()
  save_meta()
  return { stored, version, roster, call('SMEMBERS', PAUSED) }
end

local version = take()
if tonumber(version) <= (tonumber(call('HGET', META, 'copied')) or 0) then
  return
end
call('HSET', META, 'format', numeral[FORMAT], 'copied', version, 'roster', take())
local paused = {}
while more_arguments() do
  local queue = take()
  paused[queue] = true
  call('SADD', PAUSED, queue)
end
for _, queue in ipairs(call('SMEMBERS', PAUSED)) do
  if not paused[queue] then
    call('SREM', PAUSED, queue)
    wake(queue)
  end
end
