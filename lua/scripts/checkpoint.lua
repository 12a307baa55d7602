-- Writes to the record of a running job.
--
-- In:  the lane; the lease's handle; the job's id; its new notes, or nothing to say that it is
--      about to run alone.
-- Out: "1", or "0" if the lease does not hold the job.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local handle, id, notes = take(), take(), take()
local key = leases_key(queue_of(handle))
local entries = call('HGET', key, handle)
if not entries or not holds(entries, id) then
  return with_receipt('0')
end

local pack = pack_of(id)
if contains(entries, pack) then
  local first, last = string.find(entries, pack, 1, true)
  call('HSET', key, handle, sub(entries, 1, first - 1) .. concat(split(pack)) .. sub(entries, last + 1))
end
local job = load(id, queue_of(handle))
if job then
  job.notes = notes or job.notes
  set_flag(job, ALONE, has(job.flags, ALONE) or not notes)
  save(job)
end
commit()
return with_receipt('1')
