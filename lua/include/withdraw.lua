-- Takes a job out of the schedule or out of a gate's line. Each returns the permits that it has.

function unschedule(job)
  local key = keys_of[job.queue].scheduled
  call('ZREM', key, scheduled_member(job))
  if call('EXISTS', key) == 0 then
    call('ZREM', prefix .. 'due', job.queue)
  end
  return kept_gates(job)
end

function leave_line(job, gate)
  call('ZREM', line_key(job.gates[gate]), line_member(job, gate))
  set(keys_of[job.queue].held, job.id, false)
  return gate - 1
end

-- A job that is pending in a window is in one or the other.
function withdraw_pending(job)
  local gate = get(keys_of[job.queue].held, job.id)
  return gate and leave_line(job, tonumber(gate)) or unschedule(job)
end
