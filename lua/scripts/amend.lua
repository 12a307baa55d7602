-- Cancels, deletes or retries jobs, in order.
--
-- In:  the lane; the TTL of results; "cancel", "delete" or "retry"; the ids, as one string.
-- Out: how many were in a state that the verb applies to.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, verb, ids = take(), take(), entries_in(take())
local applied, lease_of, gapped = 0, ids[2] and lease_index(), {}

local function retry(job, state)
  if state == 'dead' then
    unfile_letter(job)
    job.attempts, job.suspicion = 0, 0
  elseif state == 'scheduled' then
    unschedule(job)
  else
    return false
  end
  job.due = now()
  save(job)
  enter(job)
  return true
end

local function take_away(job, state, place)
  if state == 'running' then
    cancel_running(job, place)
    hint('a run cancelled.')
  elseif state == 'dead' then
    if verb ~= 'delete' then
      return false
    end
    unfile_letter(job)
    cancel(job, 0, result_ttl)
  else
    cancel_waiting(job, state, place, result_ttl)
    gapped[job.queue] = gapped[job.queue] or state == 'ready' or state == 'parked' or nil
  end
  return true
end

-- No worker may ever come to clear away lines that hold nothing but gaps.
local function drop_gaps(queue)
  local ready, parked = count_ready(queue)
  if parked > 0 then
    return
  end
  local lines_key = keys_of[queue].lines
  for _, line in ipairs(call('ZRANGE', lines_key, '0', '-1')) do
    if ready == 0 or not tonumber(line) then
      call('UNLINK', ready_key(queue, line))
      call('ZREM', lines_key, line)
    end
  end
  call('HDEL', prefix .. 'counts', 'parked-gaps:' .. queue)
  if ready == 0 then
    call('HDEL', prefix .. 'counts', 'gaps:' .. queue, 'packed:' .. queue)
    call('SREM', prefix .. 'active', queue)
  end
end

for _, id in ipairs(ids) do
  local job, applies = find(id), false
  local state, place
  if job then
    state, place = locate(job, lease_of)
    applies = (verb == 'retry' and retry or take_away)(job, state, place)
  end
  if not applies or state == 'running' then
    -- Its pack stays whole.
    hash(bucket_of(id)).changed = {}
  end
  applied = applied + (applies and 1 or 0)
  flush()
end
for queue in pairs(gapped) do
  drop_gaps(queue)
end
commit()
return with_receipt(numeral[applied])
