-- Cancels the calls that are pending under one debounce or throttle key.
--
-- In:  the lane; the TTL of results; the key; "keep" or "close", for its window.
-- Out: the calls' bodies, oldest first, each after its length.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, slot = take(), take()
if take() == 'close' then
  call('DEL', prefix .. 'window:' .. slot)
end
local id = get(PENDING, slot)
local job, calls = id and load(id), ''
if job then
  calls = (call('GET', calls_key(id)) or '') .. as_call(job)
  cancel(job, withdraw_pending(job), result_ttl)
  made_room()
end
commit()
return with_receipt(calls)
