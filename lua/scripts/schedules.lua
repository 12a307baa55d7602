-- Reads schedules.
--
-- In:  "declared"; or "unplanned" and the most to read; or "page", the most, and a bound on names.
-- Out: the time, their names, their states, and their descriptions.

meta()
local which, names, states = take(), {}, {}
if which == 'unplanned' then
  -- At random, so that two clients mostly plan different ones.
  local found = call('HRANDFIELD', prefix .. 'unplanned', take(), 'WITHVALUES')
  for index = 1, #found / 2 do
    names[index], states[index] = found[2 * index - 1], found[2 * index]
  end
else
  if which == 'declared' then
    names = call('SMEMBERS', prefix .. 'declared')
  else
    local most = take()
    names = call('ZRANGE', prefix .. 'schedule-names', take(), '+', 'BYLEX', 'LIMIT', '0', most)
  end
  for index, name in ipairs(names) do
    states[index] = get(prefix .. 'planned', name) or get(prefix .. 'unplanned', name)
  end
end

local descriptions = call_with('HMGET', prefix .. 'schedules', names) or {}
for index = 1, #descriptions do
  descriptions[index] = decode('<Hc0', descriptions[index])
end
return { now(), names, states, descriptions }
