-- Finds one job by its id.

-- The job, whether it is stored alone or in a pack. A pack is split in what was gathered only, so
-- a script that does not flush changes nothing.
function find(id)
  local pack = pack_of(id)
  if pack then
    split(pack)
  end
  return not is_pack(id) and load(id)
end

-- Returns its state, then for a held job its gate's number, and for a running one its lease.
-- The leases of its queue are searched, which is the price of claims that write nothing per job.
function locate(job)
  if call('ZSCORE', prefix .. 'dead:' .. job.queue, job.id) then
    return 'dead'
  end
  if call('ZSCORE', prefix .. 'scheduled:' .. job.queue, scheduled_member(job)) then
    return 'scheduled'
  end
  local gate = get(held_key(job.queue), job.id)
  if gate then
    return 'held', tonumber(gate)
  end
  local leases = call('HGETALL', leases_key(job.queue))
  for index = 1, #leases, 2 do
    if holds(leases[index + 1], job.id) then
      return 'running', leases[index]
    end
  end
  return has(job.flags, PARKED) and 'parked' or 'ready'
end
