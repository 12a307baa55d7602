-- The permits of a `rate`, which is a job's last gate. One returns a window after its job started.
--
-- `spent` has those that are on their way back, by time. Among the queues in `due` it goes by the
-- empty name, so that a claim learns of it at no cost.

SPENT_DUE = ''

-- A run started `ran` ago. SPENT says that its worker has reported that already.
function spend(job, ran)
  local gate = job.rate
  local returns_at = now() - ran + gate.window
  gate.spent = true
  if has(job.flags, SPENT) then
    return
  elseif returns_at <= now() then
    return release(gate)
  end
  add_due(prefix .. 'spent', SPENT_DUE, job.queue, returns_at, encode('<d', tick()) .. gate.key)
end

function return_spent(member)
  release({ key = sub(member, 9), is_limit = true })
end
