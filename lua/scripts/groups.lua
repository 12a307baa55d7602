-- Reads groups.
--
-- In:  "one" and an id; or "page", the most to read, and a bound on the ids of unfinished groups.
-- Out: each group's id followed by its state.

meta()
local ids
if take() == 'one' then
  ids = { take() }
else
  local most = take()
  ids = call('ZRANGE', prefix .. 'groups', take(), '+', 'BYLEX', 'LIMIT', '0', most)
end
local found = {}
for _, id in ipairs(ids) do
  local state = call('HGET', groups.key(id), 'state') or call('GET', prefix .. 'finished:' .. id)
  found[#found + 1] = state and id .. state or nil
end
return found
