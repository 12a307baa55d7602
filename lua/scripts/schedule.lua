-- Stores schedules, in order. One that was there with the same rhythm goes on from where it was.
--
-- In:  the lane; the TTL of results; what `bodies_are_staged` reads; then any number of pairs of a
--      name and a definition.
-- Out: the place, from 0, of each that was refused, since code declares its name and it is not declared.

local was_unplanned, receipt = meta().unplanned, earlier_reply()
if receipt then
  return receipt
end

local result_ttl = take()
if not bodies_are_staged() then
  return redis.error_reply('OOM a large body was refused')
end

local DEFINITIONS, UNPLANNED = prefix .. 'schedules', prefix .. 'unplanned'
local states, names, size, beginning = {}, {}, 0, nil
local lease_of, refused = lease_index(), {}

local function write()
  flush()
  call_with('HSET', UNPLANNED, states)
  call_with('ZADD', prefix .. 'schedule-names', names)
  states, names, size = {}, {}, 0
end

-- Its definition has been stored.
local function start(name, definition, position)
  local flags = byte(definition, 3)
  if has(flags, schedules.LARGE) then
    templates.keep(schedules.template(definition))
  end
  if has(flags, schedules.DECLARED) then
    call('SADD', prefix .. 'declared', name)
    local retired = call('GETDEL', prefix .. 'retired:' .. name)
    if retired and sub(retired, 33) == select(3, schedules.describe(definition)) then
      position = position or sub(retired, 1, 32)
    end
  end
  beginning = beginning or schedules.unplanned_state()
  size = size + 2
  states[size - 1], states[size] = name, position and schedules.unplanned_state(position) or beginning
  names[size - 1], names[size] = '0', name
end

-- Storing it again mends a schedule whose tick was deleted from outside.
local function is_whole(name)
  local planned = get(prefix .. 'planned', name)
  return not planned or get(RECORDS, sub(planned, -16))
end

-- Returns whether it is refused.
local function replace(name, definition)
  local old = call('HGET', DEFINITIONS, name)
  local flags, digest, rhythm = schedules.describe(definition)
  local old_flags, old_digest, old_rhythm = schedules.describe(old)
  local is_refused = has(old_flags, schedules.DECLARED) and not has(flags, schedules.DECLARED)
  if is_refused or (digest == old_digest and is_whole(name)) then
    templates.drop(schedules.template(definition))
    return is_refused
  end
  -- This very call may have stored the old one.
  write()
  local position = schedules.retract(name, old, result_ttl, lease_of)
  call('HSET', DEFINITIONS, name, definition)
  start(name, definition, rhythm == old_rhythm and position)
end

local place = 0
while more_arguments() do
  local name, definition = take(), take()
  if call('HSETNX', DEFINITIONS, name, definition) == 1 then
    start(name, definition)
  elseif replace(name, definition) then
    refused[#refused + 1] = encode('<I4', place)
  end
  place = place + 1
end
if beginning and not was_unplanned then
  hint('a tick is wanted')
end
write()
commit()
return with_receipt(concat(refused))
