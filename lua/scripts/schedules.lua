-- Reads schedules.
--
-- In:  "declared"; or "unplanned" and the most to read; or "page", the most, and a bound on names.
-- Out: the time, and a list. For "unplanned" it has each one's name and course. Otherwise it has each
--      one's name; its entry in `planned`, or the same with zeros for the tick; and its description.

meta()
local which = take()
local names
if which == 'unplanned' then
  -- At random, so that two clients mostly plan different ones.
  return { now(), call('HRANDFIELD', prefix .. 'unplanned', take(), 'WITHVALUES') }
elseif which == 'declared' then
  names = call('SMEMBERS', prefix .. 'declared')
else
  local most = take()
  names = call('ZRANGE', prefix .. 'schedule-names', take(), '+', 'BYLEX', 'LIMIT', '0', most)
end

local found, no_tick = {}, string.rep('\0', 24)
for index, name in ipairs(names) do
  found[3 * index - 2] = name
  found[3 * index - 1] = get(prefix .. 'planned', name) or no_tick .. get(prefix .. 'unplanned', name)
  found[3 * index] = decode('<Hc0', get(prefix .. 'schedules', name))
end
return { now(), found }
