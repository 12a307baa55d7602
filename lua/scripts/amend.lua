-- Cancels, deletes or retries one job.
--
-- In:  the lane; the TTL of results; "cancel", "delete" or "retry"; the id.
-- Out: "1", or "0" if the job is not in a state that the verb applies to.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, verb, job = take(), take(), find(take())
if not job then
  return with_receipt('0')
end
local state, place = locate(job)
local dead_key = prefix .. 'dead:' .. job.queue

if verb == 'retry' then
  if state == 'dead' then
    call('ZREM', dead_key, job.id)
    job.attempts, job.suspicion = 0, 0
  elseif state == 'scheduled' then
    unschedule(job)
  else
    return with_receipt('0')
  end
  job.due = now()
  save(job)
  enter(job)
elseif state == 'running' then
  -- Its pack stays whole, so nothing is flushed.
  cancel_running(job, place)
  send_hints('a run cancelled.')
  return with_receipt('1')
elseif state == 'dead' then
  if verb ~= 'delete' then
    return with_receipt('0')
  end
  call('ZREM', dead_key, job.id)
  cancel(job, 0, result_ttl)
else
  cancel_waiting(job, state, place, result_ttl)
end
commit()
return with_receipt('1')
