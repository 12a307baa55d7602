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
for _, name in ipairs(names) do
  local unplanned = get(prefix .. 'unplanned', name)
  local planned = unplanned and no_tick .. unplanned or get(prefix .. 'planned', name)
  local definition = get(prefix .. 'schedules', name)
  -- One that was damaged from outside counts as absent, so whoever declares it stores it again.
  if planned and definition then
    local size = #found
    found[size + 1], found[size + 2], found[size + 3] = name, planned, decode('<Hc0', definition)
  end
end
return { now(), found }
