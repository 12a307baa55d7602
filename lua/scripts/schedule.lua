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
local courses, names, size, beginnings = {}, {}, 0, {}
local lease_of, refused = lease_index(), {}

local function write()
  flush()
  call_with('HSET', UNPLANNED, courses)
  call_with('ZADD', prefix .. 'schedule-names', names)
  courses, names, size = {}, {}, 0
end

-- Its definition has been stored. `old` is the course of the one that it replaces.
local function start(name, definition, old)
  local flags, pace = schedules.describe(definition)
  if has(flags, schedules.LARGE) then
    templates.keep(schedules.template(definition))
  end
  if has(flags, schedules.DECLARED) then
    call('SADD', prefix .. 'declared', name)
    local retired = call('GETDEL', prefix .. 'retired:' .. name)
    old = old or retired
  end
  beginnings[pace] = beginnings[pace] or schedules.set_out(pace)
  size = size + 2
  courses[size - 1], courses[size] = name, old and schedules.set_out(pace, old) or beginnings[pace]
  names[size - 1], names[size] = '0', name
end

-- Storing it again mends a schedule whose tick or course was deleted from outside.
local function is_whole(name)
  local planned = get(prefix .. 'planned', name)
  if planned then
    return get(bucket_of(planned), sub(planned, 1, 16))
  end
  return get(UNPLANNED, name)
end

-- Returns whether it is refused.
local function replace(name, definition)
  local old = call('HGET', DEFINITIONS, name)
  local flags, _, digest = schedules.describe(definition)
  local old_flags, _, old_digest = schedules.describe(old)
  local is_refused = has(old_flags, schedules.DECLARED) and not has(flags, schedules.DECLARED)
  if is_refused or (digest == old_digest and is_whole(name)) then
    templates.drop(schedules.template(definition))
    return is_refused
  end
  -- This very call may have stored the old one.
  write()
  local course = schedules.retract(name, old, result_ttl, lease_of)
  call('HSET', DEFINITIONS, name, definition)
  start(name, definition, course)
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
if next(beginnings) and not was_unplanned then
  hint('a tick is wanted')
end
write()
commit()
return with_receipt(concat(refused))
