-- Stores a cache's value.
--
-- In:  what `cache.change` takes; "put" and bytes, or "add" and a number; a TTL in ms.
-- Out: "+", and after "add" the sum; or nothing if the condition failed or there is no sum.

return cache.change(function(entry)
  local verb, operand, ttl = take(), take(), take()
  if verb == 'put' then
    call('SET', entry, operand, 'PX', ttl)
    return '+'
  end
  if not cache.has_value(entry) then
    call('SET', entry, '0', 'PX', ttl)
  end
  -- Lua would round the sum that INCRBY returns.
  local added = type(redis.pcall('INCRBY', entry, operand)) == 'number'
  return added and '+' .. call('GET', entry) or ''
end)
