-- Takes jobs out of a lease, and does with each what its worker decided.

local GUILTY, SUSPECT = 5, 3

-- `returning` has the jobs for the front of their lines, in the order in which they are to run.
function push_returning()
  for index = returning and #returning or 0, 1, -1 do
    local job = returning[index]
    local list = line_of('LPUSH', job.queue, job.priority, has(job.flags, PARKED) and job.parked_as)
    list[#list + 1] = job.id
  end
  returning = nil
end

-- A job that has done nothing yet takes merges again, unless a newer one does. MERGES tells the
-- next claim that the slot is this job's, and is to be closed.
local function reopen_slot(job)
  if job.slot and not job.window and job.attempts == 0 and job.notes == '' and not get(SLOTS, job.slot) then
    set(SLOTS, job.slot, job.id)
    set_flag(job, MERGES, true)
  end
end

local function take_outcome(job, order)
  job.attempts, job.notes, job.suspicion = order.attempts, order.notes, 0
end

-- A run that was cut short has spent its rate permit, and the next needs another.
local function go_back(job)
  if job.rate and job.rate.spent then
    set_flag(job, PARKED, false)
    save(job)
    return pass(job, #job.gates)
  end
  save(job)
  returning = returning or {}
  returning[#returning + 1] = job
end

local disposals = {}

function disposals.retry(job, order, result_ttl)
  take_outcome(job, order)
  -- A debounced or throttled job gives way to a newer call, or waits for one.
  if job.window and not has(job.flags, SEALED) then
    local newer = waiting_in_slot(job)
    if newer then
      merge(job, newer, newer)
      save_merged(newer)
      forward(job, newer.id, result_ttl)
      return release_range(job, 1, #job.gates)
    end
    set(PENDING, job.slot, job.id)
  end
  job.due = now() + order.delay
  set_flag(job, HOLDING, true)
  save(job)
  release_range(job, kept_gates(job) + 1, #job.gates)
  if job.rate then
    job.rate.spent = nil
  end
  enter(job)
end

function disposals.bury(job, order)
  take_outcome(job, order)
  bury(job, order.value)
end

function disposals.back(job, order)
  job.notes = order.notes ~= '' and order.notes or job.notes
  reopen_slot(job)
  go_back(job)
end

function disposals.expire(job, order, result_ttl)
  if job.schedule then
    schedules.advance(job, order.delay)
  end
  count('expired:' .. job.queue, 1)
  cancel(job, #job.gates, result_ttl, EXPIRED)
end

function disposals.park(job, order)
  set_flag(job, PARKED, true)
  if job.parked_as ~= order.value then
    job.rules = job.rules .. encode(RULE, PARKED_AS, 0, 0, #order.value, order.value)
  end
  reopen_slot(job)
  save(job)
  local list = line_of('RPUSH', job.queue, job.priority, order.value)
  list[#list + 1] = job.id
end

function disposals.adopt(job, order, result_ttl)
  local passed = #job.gates
  job.rules = job.rules .. order.value
  read_rules(job)
  set_flag(job, UNTYPED, false)
  set_flag(job, HOLDING, false)
  if passed > 0 then
    -- It brought a window of its own, and has been through that.
    save(job)
    return pass(job, passed + 1)
  end
  local into = admit(job)
  if into then
    forward(job, into, result_ttl)
  end
end

-- Its lease expired. Only a run that had its worker to itself can prove the job guilty.
function disposals.crashed(job, order)
  job.crashes = min(job.crashes + 1, 255)
  if job.suspicion < SUSPECT or order.alone then
    job.suspicion = job.suspicion + 1
  end
  if job.suspicion >= GUILTY then
    return bury(job)
  end
  go_back(job)
end

function dispose(job, kept, order, cancelled, result_ttl)
  if job.window and order.ran >= 0 then
    set_flag(job, FLUSHED, false)
    if job.window.throttle then
      open_window(job.slot, now() - order.ran + job.window.interval)
    end
  end
  if job.rate and (order.ran >= 0 or has(job.flags, SPENT)) then
    spend(job, order.ran)
    set_flag(job, SPENT, false)
  end
  if job.schedule and order.ran >= 0 and order.verb ~= 'crashed' then
    schedules.advance(job, order.ran)
  end
  if order.verb == 'done' then
    remove(job, #job.gates)
    return job.groups and groups.leave(job, 'succeeded')
  elseif contains(cancelled, job.id) then
    return cancel(job, #job.gates, result_ttl)
  end
  order.alone = has(job.flags, ALONE) or not kept
  set_flag(job, ALONE, false)
  set_flag(job, MERGES, false)
  -- A job that only goes back, goes back to the line that it came from.
  set_flag(job, PARKED, has(job.flags, PARKED) and (order.verb == 'back' or order.verb == 'crashed'))
  disposals[order.verb](job, order, result_ttl)
end

-- Enough of a job that is done, without its record.
local function ending_job(id, queue, rules)
  local job = { id = id, flags = 0, queue = queue, rules = rules }
  read_rules(job)
  return job
end

local VERBS = { 'done', 'retry', 'bury', 'back', 'park', 'adopt', 'expire' }
local DONE, DONE_ALIKE = 1, 8
local ORDER, DETAILS = '<BdI4', '<dI4I4c0'

-- `orders` has one ORDER for each id: what to do; how long ago its run started, or -1; and the
-- size of what follows, which is a name to park it under, rules, or a cause of death. Unless it is
-- done, DETAILS come last: the delay of a retry or the time that an expired job had, the attempts
-- used, and the notes.
--
-- The rules of a job that is done are all that ending it takes. DONE_ALIKE says that they differ
-- from those of the order before only in their keys.
local function follow(handle, ids, orders, is_held, result_ttl)
  local queue, kept, order, at = queue_of(handle), is_kept(handle), {}, 1
  local cancelled = call('HGET', CANCELLED_RUNS, handle) or ''
  local job, verb, size
  for index = 1, #ids do
    local id = ids[index]
    verb, order.ran, size, at = decode(ORDER, orders, at)
    if verb == DONE_ALIKE then
      job.id = id
      rekey(job, orders, at)
      at = at + size
    else
      order.verb, order.value, at = VERBS[verb], sub(orders, at, at + size - 1), at + size
      job = verb == DONE and size > 0 and ending_job(id, queue, order.value)
      if verb ~= DONE then
        order.delay, order.attempts, order.notes, at = decode(DETAILS, orders, at)
      end
    end
    local found = (not is_held or is_held(id)) and (job or load(id, queue))
    if found then
      dispose(found, kept, order, cancelled, result_ttl)
    end
  end
end

-- Settles part of a lease, splitting the packs that are not settled whole.
local function settle_some(handle, entries, done, others, orders, result_ttl)
  local held = {}
  entries = entries_in(entries)
  for _, entry in ipairs(entries) do
    held[entry] = true
  end

  local function leave(id)
    local pack = not held[id] and pack_of(id)
    if pack and held[pack] == true then
      held[pack] = split(pack)
      for _, member in ipairs(held[pack]) do
        held[member] = true
      end
    end
    local was_held = held[id] == true
    if was_held then
      held[id] = nil
    end
    return was_held
  end

  for _, entry in ipairs(entries_in(done)) do
    local was_split = is_pack(entry) and held[entry] ~= true
    for _, id in ipairs(was_split and members(entry) or { entry }) do
      if leave(id) then
        set(bucket_of(id), id, false)
      end
    end
  end
  follow(handle, entries_in(others), orders, leave, result_ttl)

  local left = {}
  for _, entry in ipairs(entries) do
    for _, id in ipairs(type(held[entry]) == 'table' and held[entry] or { entry }) do
      left[#left + 1] = held[id] and id or nil
    end
  end
  if left[1] then
    call('HSET', keys_of[queue_of(handle)].leases, handle, concat(left))
  else
    end_lease(handle)
  end
end

-- Reads one settlement from the arguments: the lease's handle; the entries that simply succeeded;
-- the other ids, and their orders; a count, and that many pairs of an id and its output.
-- Returns the handle if the lease had been recovered.
function settle(result_ttl)
  local handle, done, others, orders = take(), take(), take(), take()
  local entries = call('HGET', keys_of[queue_of(handle)].leases, handle)
  for _ = 1, take_number() do
    local id, output = take(), take()
    if entries then
      keep_result(id, SUCCEEDED .. output, result_ttl)
    end
  end
  if not entries then
    return handle
  elseif entries == done then
    delete_records(entries_in(entries))
    end_lease(handle)
  elseif entries == others then
    follow(handle, entries_in(others), orders, nil, result_ttl)
    end_lease(handle)
  else
    settle_some(handle, entries, done, others, orders, result_ttl)
  end
end
