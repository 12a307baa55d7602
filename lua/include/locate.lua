-- Finds one job by its id, and cancels it where it is.

-- The job, whether it is stored alone or in a pack. A pack is split in what was gathered only, so
-- a script that does not flush changes nothing.
function find(id)
  local pack = pack_of(id)
  if pack then
    split(pack)
  end
  return not is_pack(id) and load(id)
end

-- The leases of its queue are searched, which is the price of claims that write nothing per job.
local function search_leases(job)
  local leases = call('HGETALL', keys_of[job.queue].leases)
  for index = 1, #leases, 2 do
    if holds(leases[index + 1], job.id) then
      return leases[index]
    end
  end
end

-- The same search for a script that makes many: it reads each queue's leases once.
function lease_index()
  local running = {}
  return function(job)
    if not running[job.queue] then
      local handles, leases = {}, call('HGETALL', keys_of[job.queue].leases)
      for index = 1, #leases, 2 do
        for _, entry in ipairs(entries_in(leases[index + 1])) do
          handles[entry] = leases[index]
        end
      end
      running[job.queue] = handles
    end
    return running[job.queue][job.id] or running[job.queue][pack_of(job.id)]
  end
end

-- Returns its state, then for a held job its gate's number, and for a running one its lease.
-- A script that locates many jobs can bring a `lease_index`.
function locate(job, lease_of)
  if call('ZSCORE', prefix .. 'dead:' .. job.queue, job.id) then
    return 'dead'
  end
  if call('ZSCORE', keys_of[job.queue].scheduled, scheduled_member(job)) then
    return 'scheduled'
  end
  local gate = get(keys_of[job.queue].held, job.id)
  if gate then
    return 'held', tonumber(gate)
  end
  local lease = (lease_of or search_leases)(job)
  if lease then
    return 'running', lease
  end
  return has(job.flags, PARKED) and 'parked' or 'ready'
end

-- Whoever ends the lease honours this. The caller sends the hint.
function cancel_running(job, lease)
  local cancelled = call('HGET', CANCELLED_RUNS, lease) or ''
  if not contains(cancelled, job.id) then
    call('HSET', CANCELLED_RUNS, lease, cancelled .. job.id)
  end
end

function cancel_waiting(job, state, place, result_ttl)
  local passed = #job.gates
  if state == 'scheduled' then
    passed = unschedule(job)
  elseif state == 'held' then
    passed = leave_line(job, place)
  else
    -- LREM is linear, so the id stays in its list as a counted gap.
    count((state == 'parked' and 'parked-gaps:' or 'gaps:') .. job.queue, 1)
  end
  cancel(job, passed, result_ttl)
  made_room()
end
