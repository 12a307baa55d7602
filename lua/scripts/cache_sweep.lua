-- One bounded step of removing a cache's entries by prefix.
--
-- Each step names what it removed, so that a sweep that is given up leaves no local copy of it.
--
-- In:  the cursor; the pattern; how many bytes of a Redis key come before the cache's own key;
--      the channel; the head of a notice about keys.
-- Out: the next cursor, and how many values were removed.

local cursor, found = unpack(call('SCAN', take(), 'MATCH', take(), 'COUNT', '400'))
local start, keys, values = take_number() + 1, {}, 0
for index, entry in ipairs(found) do
  keys[index] = sub(entry, start)
  if cache.has_value(entry) then
    values = values + 1
  end
end
if found[1] then
  call('PUBLISH', take(), take() .. concat(keys, '\255'))
  call('UNLINK', unpack(found))
end
return { cursor, values }
