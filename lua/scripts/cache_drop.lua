-- Removes a cache's entry, now or later. Unlike storing one, it works when Redis is full.
--
-- In:  what `cache.change` takes; "remove", or "expire" and a TTL in ms.
-- Out: "+" if the condition held and there was a value, or else nothing.

return cache.change(function(entry)
  local reply = cache.has_value(entry) and '+' or ''
  if take() == 'remove' then
    call('UNLINK', entry)
  else
    call('PEXPIRE', entry, take())
  end
  return reply
end)
