-- Settles jobs, then claims more.
--
-- In:  the lane; the TTL of results; the client's lease; a count, then that many arguments for
--      `settle`; then, to claim, what `read_want` reads.
-- Out: the summary (more, microseconds to the next upkeep or -1, the roster's version, the
--      topics' epoch, missing records, the time, whether a schedule lacks its tick);
--      the handles that were lost, or nil; the parked names that were not accepted, as
--      { queue, name }, or nil; then each lease's handle, entries and records. Tables are slow to
--      send, so there are few.

local roster, receipt = meta().roster, earlier_reply()
local result_ttl, lease = take(), take_number()
local lost, next_time = {}, nil
local claim = { reply = { false, false, false }, handles = {}, missing = 0 }

local settlement_arguments = take_number()
if receipt then
  local handles
  lost, handles = cmsgpack.unpack(receipt)
  taken = taken + settlement_arguments
  if more_arguments() then
    hear(lease)
    claim_again(claim, handles, read_want())
  end
  commit()
else
  local last = taken + settlement_arguments
  while taken < last do
    lost[#lost + 1] = settle(result_ttl)
  end
  local want = more_arguments() and read_want()
  if want then
    next_time = recover(lease, result_ttl)
  end
  push_returning()
  flush()
  if want then
    next_time = earlier(next_time, promote(want.names))
    flush()
    claim_queues(claim, want)
  end
  commit()
  with_receipt(cmsgpack.pack(lost, claim.handles))
end

local wait = next_time and max(next_time - now(), 0) or -1
local reply = claim.reply
reply[1] = encode('<Bi8I8I8I4I8B', claim.more and 1 or 0, wait, roster, meta().epoch, claim.missing, now(),
  meta().unplanned and 1 or 0)
reply[2], reply[3] = lost[1] and lost or false, claim.parked or false
return reply
