-- Reads schedules.
--
-- In:  "declared"; or "unplanned" and the most to read; or "page", the most, and a bound on names.
-- Out: the time, their names, and their states.

meta()
local which = take()
local names
if which == 'declared' then
  names = call('SMEMBERS', prefix .. 'declared')
elseif which == 'unplanned' then
  -- At random, so that two clients mostly plan different ones.
  names = call('SRANDMEMBER', prefix .. 'unplanned', take())
else
  local most = take()
  names = call('ZRANGE', prefix .. 'schedule-names', take(), '+', 'BYLEX', 'LIMIT', '0', most)
end
return { now(), names, names[1] and call('HMGET', prefix .. 'schedules', unpack(names)) or {} }
