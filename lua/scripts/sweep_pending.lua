-- Flushes or clears a bounded number of pending debounced and throttled calls.
--
-- In:  the lane; the TTL of results; "flush" or "clear"; a cursor; the queues, or none for all.
-- Out: the next cursor, as eight bytes, which are zeros at the end; the ids of the jobs.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, verb, cursor = take(), take(), take()
local queues = more_arguments() and {}
while more_arguments() do
  queues[take()] = true
end

local scan, ids = call('HSCAN', PENDING, cursor, 'COUNT', '128'), {}
for index = 2, #scan[2], 2 do
  local job = load(scan[2][index])
  if not job then
    set(PENDING, scan[2][index - 1], false)
  elseif verb == 'clear' then
    cancel(job, withdraw_pending(job), result_ttl)
    call('DEL', prefix .. 'window:' .. job.slot)
    ids[#ids + 1] = job.id
  -- A retry waits out its backoff, or a flush would use up its attempts.
  elseif job.notes == '' and (not queues or queues[job.queue]) then
    set_flag(job, FLUSHED, true)
    reschedule(job, now())
    save(job)
    ids[#ids + 1] = job.id
  end
end
made_room()
commit()
return with_receipt(encode('<I8', tonumber(scan[1])) .. concat(ids))
