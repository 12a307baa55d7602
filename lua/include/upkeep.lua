-- What a leader would do in another queue. Every claim does a bounded share of it.
-- Each function returns the time at which it has more to do, if it has any.

-- A call's share, in jobs that fall due without gates. Any other piece of work counts as several.
local UPKEEP, SEVERAL = 512, 4

function earlier(a, b)
  return (a and b) and min(a, b) or a or b
end

-- Returns the number of jobs that the lease held.
local function recover_lease(handle, result_ttl)
  local cancelled, jobs = call('HGET', CANCELLED_RUNS, handle) or '', 0
  for _, entry in ipairs(entries_in(call('HGET', keys_of[queue_of(handle)].leases, handle) or '')) do
    for _, id in ipairs(is_pack(entry) and split(entry) or { entry }) do
      local job = load(id, queue_of(handle))
      if job then
        dispose(job, is_kept(handle), { verb = 'crashed', ran = 0 }, cancelled, result_ttl)
      end
      jobs = jobs + 1
    end
  end
  end_lease(handle)
  return jobs
end

function recover(lease, result_ttl)
  local cutoff, grace_ends = hear(lease)
  local budget, spared, next_time = UPKEEP, 0, nil
  while budget > 0 do
    local first = call('ZRANGE', DEADLINES, numeral[spared], numeral[spared], 'WITHSCORES')
    local handle, deadline = first[1], tonumber(first[2])
    if not handle or deadline > now() then
      return earlier(next_time, deadline)
    elseif is_kept(handle) and deadline > cutoff then
      spared, next_time, budget = spared + 1, grace_ends, budget - 1
    else
      budget = budget - SEVERAL * (1 + recover_lease(handle, result_ttl))
    end
  end
  return spared > 0 and next_time or now()
end

-- Each of these deals with one member of a set by time, and returns what that counts as.
local function promote_job(member, queue)
  local id, priority, gates = decode('c16bB', member)
  local job = gates > 0 and load(id, queue)
  if job then
    pass(job, kept_gates(job) + 1)
    return SEVERAL
  end
  push_back(id, queue, priority)
  return 1
end

local function return_permit(member)
  return_spent(member)
  return SEVERAL / 2
end

-- Calls `act` on what is due in one of the sets that `due` names. Returns how much of the budget it
-- used, and the time of the next.
local function take_due(key, name, budget, act)
  local due, done, used = call('ZRANGE', key, '-inf', now(), 'BYSCORE', 'LIMIT', '0', budget), 0, 0
  while used < budget and due[done + 1] do
    done = done + 1
    used = used + act(due[done], name)
  end
  if done > 0 then
    call('ZREMRANGEBYRANK', key, '0', done - 1)
  end
  -- What was due may have scheduled more.
  flush()
  local next_time = call('ZRANGE', key, '0', '0', 'WITHSCORES')[2]
  if next_time then
    call('ZADD', prefix .. 'due', next_time, name)
  else
    call('ZREM', prefix .. 'due', name)
  end
  return used, tonumber(next_time)
end

function promote(queues)
  local budget, next_time = UPKEEP, nil
  for index, time in ipairs(call('ZMSCORE', prefix .. 'due', SPENT_DUE, unpack(queues))) do
    time = tonumber(time)
    if time and time <= now() and budget > 0 then
      local queue, done = queues[index - 1]
      if queue then
        done, time = take_due(keys_of[queue].scheduled, queue, budget, promote_job)
      else
        done, time = take_due(prefix .. 'spent', SPENT_DUE, budget - UPKEEP / 4, return_permit)
      end
      budget = budget - done
    end
    next_time = earlier(next_time, time)
  end
  return next_time
end
