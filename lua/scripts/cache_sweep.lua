-- One bounded step of removing a cache's entries by prefix. The client has found them.
--
-- Each step names what it removed, so that a sweep that is given up leaves no local copy of it.
--
-- In:  the channel; the head of a notice about keys; the keys, which share this hash tag.
-- Out: how many values were removed.

local channel, head, keys, entries, values = take(), take(), {}, {}, 0
while more_arguments() do
  local key = take()
  local entry = prefix .. 'entry:' .. key
  keys[#keys + 1], entries[#entries + 1] = key, entry
  if cache.has_value(entry) then
    values = values + 1
  end
end
call('PUBLISH', channel, head .. concat(keys, '\255'))
call('UNLINK', unpack(entries))
return values
