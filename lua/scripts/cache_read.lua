-- Reads a cache's entry, and can reserve a missing one for a load.
--
-- In:  the key; perhaps a reservation, and its TTL in ms.
-- Out: the bytes and the ms that they have left, or nil.

local ENTRY, reservation = prefix .. 'entry:' .. take(), take()
local bytes = call('GET', ENTRY)
if not bytes and reservation then
  bytes = reservation
  call('SET', ENTRY, reservation, 'PX', take())
end
return bytes and { bytes, max(call('PTTL', ENTRY), 0) }
