-- Writes to the record of a running job.
--
-- In:  the lane; the lease's handle; the job's id; "notes" and its new notes, "alone" if it is
--      about to run alone, or "started" and how long ago it did.
-- Out: "1", or "0" if the lease does not hold the job.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local handle, id, what, value = take(), take(), take(), take()
local key = keys_of[queue_of(handle)].leases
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
  if what == 'notes' then
    job.notes = value
  elseif what == 'alone' then
    set_flag(job, ALONE, true)
  elseif job.rate then
    spend(job, tonumber(value))
    set_flag(job, SPENT, true)
  end
  save(job)
end
commit()
return with_receipt('1')
