-- Cancels the newest job that is pending under one debounce or throttle key. It has older ones only
-- if they are full collections. The oldest goes last, or its permit would let the next one in.
--
-- In:  the lane; the TTL of results; the key; "keep" or "close", for its window; "any", or "full" to
--      take only a full collection.
-- Out: "+" if full collections are left, else "."; the calls' bodies, oldest first, each after its
--      length.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, slot = take(), take()
local FULL = prefix .. 'full:' .. slot
if take() == 'close' then
  call('DEL', prefix .. 'window:' .. slot)
end
local id = take() == 'any' and get(PENDING, slot) or call('ZPOPMAX', FULL)[1]
local job, calls = id and load(id), ''
if job then
  calls = (call('GET', calls_key(id)) or '') .. as_call(job)
  cancel(job, withdraw_pending(job), result_ttl)
  made_room()
end
commit()
return with_receipt((call('EXISTS', FULL) == 1 and '+' or '.') .. calls)
