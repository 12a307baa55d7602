-- What the scripts of caches share.

cache = {}

-- A reservation starts with a zero, and is not a value.
function cache.has_value(entry)
  return (byte(call('GETRANGE', entry, '0', '0')) or 0) ~= 0
end

-- Takes the lane; a channel and a notice; a key; and "any", "absent", "present", or "is" and bytes.
-- If that condition holds, it sends the notice and replies with `change(entry)`, else with nothing.
function cache.change(change)
  local receipt = earlier_reply()
  if receipt then
    return receipt
  end
  local channel, notice, entry, condition = take(), take(), prefix .. 'entry:' .. take(), take()
  if condition == 'is' and call('GET', entry) ~= take()
    or condition == 'absent' and cache.has_value(entry)
    or condition == 'present' and not cache.has_value(entry)
  then
    return with_receipt('')
  end
  -- First, so that an ACL that forbids the channel stops the change. Nobody hears it before the end.
  call('PUBLISH', channel, notice)
  return with_receipt(change(entry))
end
