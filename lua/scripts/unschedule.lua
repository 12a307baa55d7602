-- Removes a schedule.
--
-- In:  the lane; the TTL of results; its name; then, for one that no live worker declares, the
--      version of the roster that says so.
-- Out: "removed", "absent", or "declared" if it is left because code may declare it.

-- Its workers may only be away. If they return within 30 days, they learn what they missed.
local REMEMBERED_MS = 30 * 24 * 3600 * 1000

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, name, roster = take(), take(), more_arguments() and take_number()
local definition = call('HGET', prefix .. 'schedules', name)
if not definition then
  return with_receipt('absent')
end
local declared = has(schedules.describe(definition), schedules.DECLARED)
if roster and not declared then
  return with_receipt('absent')
elseif declared and roster ~= meta().roster then
  return with_receipt('declared')
end
local course = schedules.retract(name, definition, result_ttl)
call('HDEL', prefix .. 'schedules', name)
call('ZREM', prefix .. 'schedule-names', name)
call('SREM', prefix .. 'declared', name)
if declared and course then
  call('SET', prefix .. 'retired:' .. name, course, 'PX', REMEMBERED_MS)
end
commit()
return with_receipt('removed')
