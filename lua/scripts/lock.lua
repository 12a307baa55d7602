-- Takes, extends or releases a lock. Waiters stand in a line, and only its first may take the lock.
--
-- A waiter keeps its place by asking again. One that stops asking is dropped when it comes first.
--
-- In:  the verb; the lock's key; the owner; then for
--        "take"     the TTL in ms, and for how many ms to keep a place in line, or 0;
--        "extend"   the TTL in ms;
--        "release"  the channel for hints, and the lane.
-- Out: "take": the fencing token, or 0 and the ms after which the way may be clear without a hint;
--      the others: "1" if the owner held the lock, or else "0".

local verb, key, owner = take(), take(), take()
local HELD, LINE, PLACE = prefix .. 'held:' .. key, prefix .. 'line:' .. key, prefix .. 'place:'

-- The first waiter that still asks, and the ms until its place lapses.
local function first_in_line()
  for _ = 1, 200 do
    local first = call('ZRANGE', LINE, '0', '0')[1]
    if not first or first == owner then
      return first
    end
    local left = call('PTTL', PLACE .. first)
    if left >= 0 then
      return first, left
    end
    call('ZREM', LINE, first)
  end
  return '', 0
end

if verb == 'take' then
  local ttl, patience, FENCE = take(), take(), prefix .. 'fence'
  local held, last, place = unpack(call('MGET', HELD, FENCE, PLACE .. owner))
  if held and sub(held, 1, 16) == owner then
    return { (decode('<d', held, 17)), 0 }
  elseif place == 'left' then
    return { 0, 0 }
  end

  local first, left = first_in_line()
  if held or left then
    if patience ~= '0' then
      call('ZADD', LINE, 'NX', now(), owner)
      call('SET', PLACE .. owner, '', 'PX', patience)
      call('PEXPIRE', LINE, '10000')
    end
    return { 0, (left or call('PTTL', HELD)) + 1 }
  elseif first then
    call('ZREM', LINE, owner)
    call('DEL', PLACE .. owner)
  end
  -- The counter outlasts a clock that is set back; the clock outlasts a counter that is lost.
  local token = max((last and decode('<d', last) or 0) + 1, now())
  local stored = encode('<d', token)
  call('SET', FENCE, stored)
  call('SET', HELD, owner .. stored, 'PX', ttl)
  return { token, 0 }
end

local held = call('GET', HELD)
local is_owner = held and sub(held, 1, 16) == owner

if verb == 'extend' then
  if is_owner then
    call('PEXPIRE', HELD, take(), 'GT')
  end
  return is_owner and '1' or '0'
end

local channel = take()
local receipt = earlier_reply()
if receipt then
  return receipt
end
if is_owner then
  call('DEL', HELD)
else
  call('ZREM', LINE, owner)
  -- A "take" that was given up may still be on its way.
  call('SET', PLACE .. owner, 'left', 'PX', '10000')
end
local first = (is_owner or not held) and first_in_line()
if first then
  redis.pcall('PUBLISH', channel, first)
end
return with_receipt(is_owner and '1' or '0')
