-- The ways in which a job ends. `passed` is the number of gates whose permits it has.

SUCCEEDED, EXPIRED = 'S', 'E'
local CANCELLED, MERGED = 'C', 'M'

function keep_result(id, result, ttl)
  call('SET', prefix .. 'result:' .. id, result, 'PX', ttl)
  hint(id)
end

local function drop_parts(job)
  if has(job.flags, LARGE) then
    call('UNLINK', body_key(job.id))
  end
  if has(job.flags, COLLECTED) then
    call('UNLINK', calls_key(job.id))
  end
end

function remove(job, passed)
  set(bucket_of(job.id), job.id, false)
  if job.flags > EXTENDED then
    drop_parts(job)
  end
  release_range(job, 1, passed)
end

-- Another job stands for this one from now on.
function forward(job, into, result_ttl)
  set(bucket_of(job.id), job.id, false)
  if has(job.flags, TRACKED) then
    keep_result(job.id, MERGED .. into, result_ttl)
  end
end

-- `result` is CANCELLED unless it is given.
function cancel(job, passed, result_ttl, result)
  close_slot(job)
  remove(job, passed)
  free_keys(job)
  report_end(job, 'cancelled')
  if has(job.flags, TRACKED) then
    keep_result(job.id, result or CANCELLED, result_ttl)
  end
end

function bury(job, cause)
  set_flag(job, HOLDING, false)
  set_flag(job, PARKED, false)
  save(job)
  file_letter(job, cause)
  release_range(job, 1, #job.gates)
  report_end(job, 'failed')
  if has(job.flags, TRACKED) then
    hint(job.id)
  end
end
