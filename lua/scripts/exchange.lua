-- Settles jobs, then claims more.
--
-- In:  the lane; the TTL of results; the client's lease; a count, then that many arguments for
--      `settle`; then, to claim, what `read_want` reads.
-- Out: the summary (more, microseconds to the next upkeep or -1, the roster's version, the
--      topics' epoch, missing records, the time, whether a schedule lacks its tick);
--      the handles that were lost; the parked names that were not accepted, as
--      { queue, name }; the leases, as { handle, entries, records }.

local roster, receipt = meta().roster, earlier_reply()
local result_ttl, lease = take(), take_number()
local lost, next_time = {}, nil
local claim = { leases = {}, parked = {}, missing = 0 }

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
  local handles = {}
  for index, granted in ipairs(claim.leases) do
    handles[index] = granted[1]
  end
  with_receipt(cmsgpack.pack(lost, handles))
end

local wait = next_time and max(next_time - now(), 0) or -1
return {
  encode('<Bi8I8I8I4I8B', claim.more and 1 or 0, wait, roster, meta().epoch, claim.missing, now(),
    meta().unplanned and 1 or 0),
  lost, claim.parked, claim.leases,
}
