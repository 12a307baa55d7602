-- Takes jobs out of a lease, and does with each what its worker decided.

local GUILTY, SUSPECT = 5, 3

-- `returning` has the jobs for the front of their lines, in the order in which they are to run.
local function push_returning()
  for index = #returning, 1, -1 do
    local job = returning[index]
    local list = line_of('LPUSH', job.queue, job.priority, has(job.flags, PARKED) and job.parked_as)
    list[#list + 1] = job.id
    returning[index] = nil
  end
end

-- A job that has done nothing yet takes merges again, unless a newer one does.
local function reopen_slot(job)
  if job.slot and not job.window and job.attempts == 0 and job.notes == '' and not get(SLOTS, job.slot) then
    set(SLOTS, job.slot, job.id)
  end
end

local function take_outcome(job, order)
  job.attempts, job.notes, job.suspicion = tonumber(order.attempts), order.notes, 0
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
  job.due = now() + order.value
  set_flag(job, HOLDING, true)
  save(job)
  release_range(job, kept_gates(job) + 1, #job.gates)
  enter(job)
end

function disposals.bury(job, order)
  take_outcome(job, order)
  bury(job)
end

function disposals.back(job, order)
  job.notes = order.notes ~= '' and order.notes or job.notes
  save(job)
  reopen_slot(job)
  returning[#returning + 1] = job
end

function disposals.park(job, order)
  set_flag(job, PARKED, true)
  if job.parked_as ~= order.value then
    job.rules = job.rules .. encode(RULE, PARKED_AS, 0, 0, #order.value, order.value)
  end
  save(job)
  reopen_slot(job)
  local list = line_of('RPUSH', job.queue, job.priority, order.value)
  list[#list + 1] = job.id
end

function disposals.adopt(job, order, result_ttl)
  job.rules = job.rules .. order.value
  read_rules(job)
  set_flag(job, UNTYPED, false)
  set_flag(job, HOLDING, false)
  local into = admit(job)
  if into then
    forward(job, into, result_ttl)
  end
end

-- Its lease expired. Only a run that had its worker to itself can prove the job guilty.
function disposals.crashed(job, order)
  job.crashes = math.min(job.crashes + 1, 255)
  if job.suspicion < SUSPECT or order.alone then
    job.suspicion = job.suspicion + 1
  end
  if job.suspicion >= GUILTY then
    return bury(job)
  end
  save(job)
  returning[#returning + 1] = job
end

local function dispose(id, handle, order, cancelled, result_ttl)
  local job = load(id, queue_of(handle))
  if not job then
    return
  end
  order.alone = has(job.flags, ALONE) or not is_kept(handle)
  set_flag(job, ALONE, false)
  -- A job that only goes back, goes back to the line that it came from.
  set_flag(job, PARKED, has(job.flags, PARKED) and (order.verb == 'back' or order.verb == 'crashed'))
  if order.ran and job.window then
    set_flag(job, FLUSHED, false)
    if job.window.throttle then
      open_window(job.slot, now() - order.ran + job.window.interval)
    end
  end
  if order.verb == 'done' then
    remove(job, #job.gates)
  elseif contains(cancelled, id) then
    cancel(job, #job.gates, result_ttl)
  else
    disposals[order.verb](job, order, result_ttl)
  end
end

-- Settles part of a lease, splitting the packs that are not settled whole.
local function settle_some(handle, entries, done, orders, result_ttl)
  local held, cancelled = {}, call('HGET', CANCELLED_RUNS, handle) or ''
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
        set(RECORDS, id, false)
      end
    end
  end
  for _, order in ipairs(orders) do
    if leave(order.id) then
      dispose(order.id, handle, order, cancelled, result_ttl)
    end
  end

  local left = {}
  for _, entry in ipairs(entries) do
    for _, id in ipairs(type(held[entry]) == 'table' and held[entry] or { entry }) do
      left[#left + 1] = held[id] and id or nil
    end
  end
  if left[1] then
    call('HSET', leases_key(queue_of(handle)), handle, concat(left))
  else
    end_lease(handle)
  end
end

-- Reads one settlement from the arguments. Returns its handle if the lease had been recovered.
local function settle(result_ttl)
  local handle, done, orders = take(), take(), {}
  for index = 1, take_number() do
    orders[index] = {
      verb = take(), id = take(), value = take(), attempts = take(), notes = take(), ran = take_number(),
    }
  end
  local entries = call('HGET', leases_key(queue_of(handle)), handle)
  for _ = 1, take_number() do
    local id, output = take(), take()
    if entries then
      keep_result(id, SUCCEEDED .. output, result_ttl)
    end
  end
  if not entries then
    return handle
  elseif entries == done then
    call_with('HDEL', RECORDS, entries_in(entries))
    end_lease(handle)
  else
    settle_some(handle, entries, done, orders, result_ttl)
  end
end
