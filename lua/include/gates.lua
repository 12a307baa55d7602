-- Gates and slots: everything that waits on a key.
--
-- `permits` counts the permits in use at each gate, and `line:<key>` orders the jobs held there.
-- `held:<queue>` says at which of its gates a job is held; it has the permits of those before.
-- `slots`, or `pending` for a window, names the job that later submissions with a key merge into.

function held_key(queue)
  if queue ~= last_held_queue then
    last_held_queue, last_held_key = queue, prefix .. 'held:' .. queue
  end
  return last_held_key
end

function line_key(gate)
  return prefix .. 'line:' .. gate.key
end

function slots_of(job)
  return job.window and PENDING or SLOTS
end

function close_slot(job)
  if job.slot and get(slots_of(job), job.slot) == job.id then
    set(slots_of(job), job.slot, false)
  elseif has(job.flags, SEALED) then
    set(PENDING, job.slot .. job.id, false)
  end
end

-- A job's place in a line. It says enough to make the job ready without reading its record, when
-- there is nothing more to decide.
function line_member(job, index)
  return job.id .. encode('bB', job.priority, (index == #job.gates and not job.window) and 1 or 0) .. job.queue
end

-- Takes the job through its gates from number `first`, and makes it ready if none holds it.
function pass(job, first)
  for index = first, #job.gates do
    local gate = job.gates[index]
    local used = tonumber(get(PERMITS, gate.key)) or 0
    if used >= gate.permits then
      call('ZADD', line_key(gate), tick(), line_member(job, index))
      set(held_key(job.queue), job.id, numeral[index])
      return
    end
    set(PERMITS, gate.key, numeral[used + 1])
  end
  local earliest = job.window and not_before(job) or 0
  if earliest > 0 and earliest > now() then
    job.due = earliest
    save(job)
    schedule(job)
    return release_range(job, 1, #job.gates)
  elseif job.window then
    close_slot(job)
  end
  push_back(job.id, job.queue, job.priority)
end

-- Hands a permit to the first job in line, or returns it.
local function release(gate)
  local member = call('ZPOPMIN', line_key(gate))[1]
  if not member then
    local used = gate.permits > 1 and tonumber(get(PERMITS, gate.key)) or 0
    return set(PERMITS, gate.key, used > 1 and numeral[used - 1])
  end
  local id, priority, is_last = decode('c16bB', member)
  local queue = sub(member, 19)
  set(held_key(queue), id, false)
  if is_last == 1 then
    return push_back(id, queue, priority)
  end
  local job = load(id)
  if not job then
    return release(gate)
  end
  for index, own in ipairs(job.gates) do
    if own.key == gate.key then
      return pass(job, index + 1)
    end
  end
end

function release_range(job, first, last)
  for index = first, last do
    release(job.gates[index])
  end
end

-- How many of its first gates a job keeps the permits of while it waits for a retry.
function kept_gates(job)
  local kept = 0
  while has(job.flags, HOLDING) and job.gates[kept + 1] and job.gates[kept + 1].hold == UNTIL_END do
    kept = kept + 1
  end
  return kept
end

-- Starts a saved job's wait: for its time, and then for its gates.
function enter(job)
  if job.due > now() then
    schedule(job)
  else
    pass(job, kept_gates(job) + 1)
  end
end
