-- Admits one call, if its window has room. The window is a list of times, oldest first.
--
-- In:  the lane; the window's key; its length; the maximum.
-- Out: how many more calls have room, and the wait for room, which is 0 if admitted.

local receipt = earlier_reply()
if receipt then
  return receipt
end

local TIMES, window, most = prefix .. 'times:' .. take(), take_number(), take_number()
local used, horizon = call('LLEN', TIMES), now() - window

local function time_at(index)
  return (decode('<d', call('LINDEX', TIMES, index)))
end

-- Counts the times that have left the window: in doubling steps, since they are usually few, and
-- then by halves, since they may be a million.
local gone, bound = 0, 0
while bound < used and time_at(bound) <= horizon do
  gone, bound = bound + 1, min(2 * bound + 1, used)
end
while gone < bound do
  local middle = math.floor((gone + bound) / 2)
  if time_at(middle) <= horizon then
    gone = middle + 1
  else
    bound = middle
  end
end
if gone > 0 then
  call('LTRIM', TIMES, gone, '-1')
  used = used - gone
end

if used >= most then
  -- It changed nothing that counts, so it needs no receipt.
  return encode('<I4I8', 0, time_at(used - most) - horizon)
end
-- The list stays in order even if the clock is set back.
local time = used > 0 and max(now(), time_at('-1')) or now()
call('RPUSH', TIMES, encode('<d', time))
call('PEXPIREAT', TIMES, ceil((time + window) / 1000))
return with_receipt(encode('<I4I8', most - used - 1, 0))
