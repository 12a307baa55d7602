-- Gates and slots: everything that waits on a key.
--
-- `permits` names the job that last passed each gate that is in use, and `line:<key>` orders the
-- jobs held there. For a limit it also has the permits in use, and its size as the last job to come
-- gave it, so that a new size applies to the jobs that are already held.
-- `held:<queue>` says at which of its gates a job is held; it has the permits of those before.
-- `slots`, or `pending` for a window, names the job that later submissions with a key merge into.

-- Where the jobs that have joined a gate's line are, those of this call included.
function line_key(gate)
  local key = prefix .. 'line:' .. gate.key
  if gate.is_limit then
    send_early(key)
  end
  return key
end

function slots_of(job)
  return job.window and PENDING or SLOTS
end

function close_slot(job)
  if job.slot and get(slots_of(job), job.slot) == job.id then
    set(slots_of(job), job.slot, false)
  elseif has(job.flags, SEALED) then
    set(PENDING, job.slot .. job.id, false)
    call('ZREM', prefix .. 'full:' .. job.slot, job.id)
  end
end

-- A job's place in a line. It says enough to make the job ready without reading its record, when
-- there is nothing more to decide.
function line_member(job, index)
  local is_last = index == #job.gates and not job.window
  return job.id .. two_bytes[job.priority % 256 + (is_last and 256 or 0)] .. job.queue
end

-- Priority orders the line of a limit. One step is worth more than a year of waiting.
local PRIORITY_STEP = 2 ^ 45

-- The holder, the permits in use, the size, and 0 if the line is known to be empty.
local LIMIT = '<c16I4I4B'

local function set_permits(gate, holder, used, size, lined)
  set(PERMITS, gate.key, used > 0 and (gate.is_limit and encode(LIMIT, holder, used, size, lined) or holder))
end

-- The job that passed last, or false, and how many the gate admits.
function holder_and_size(gate)
  local stored = get(PERMITS, gate.key)
  if stored and gate.is_limit then
    local holder, _, size = decode(LIMIT, stored)
    return holder, size
  end
  return stored, gate.permits
end

local function take_permit(gate, id)
  if not gate.is_limit then
    return set_if_free(PERMITS, gate.key, id)
  end
  local stored = get(PERMITS, gate.key)
  local holder, used, size, lined = id, 0, gate.permits, 0
  if stored then
    holder, used, size, lined = decode(LIMIT, stored)
  end
  if used < gate.permits then
    set_permits(gate, id, used + 1, gate.permits, lined)
    return true
  elseif lined == 0 or size ~= gate.permits then
    set_permits(gate, holder, used, gate.permits, 1)
  end
end

local function place_in_line(job, gate)
  if not gate.spent then
    return tick() - (gate.is_limit and job.priority * PRIORITY_STEP or 0)
  end
  -- It has had its turn, and the run was cut short.
  return (tonumber(call('ZRANGE', line_key(gate), '0', '0', 'WITHSCORES')[2]) or tick()) - 1
end

-- A call's jobs tend to share a limit, and to have keys of their own.
local function join_line(gate, place, member)
  local key = prefix .. 'line:' .. gate.key
  if not gate.is_limit then
    return call('ZADD', key, place, member)
  end
  local line = batch('ZADD', key)
  local size = #line
  line[size + 1], line[size + 2] = place, member
end

-- The job has just got the permit of gate `index`. A window's gate is the first, and behind it a
-- throttled job learns when the last run started.
local function go_on(job, index)
  local earliest = index == 1 and job.window and not_before(job) or 0
  if earliest > 0 and earliest > now() then
    job.due = earliest
    save(job)
    schedule(job)
    return release_range(job, 1, 1)
  end
  return pass(job, index + 1)
end

-- Takes the job through its gates from number `index`, and makes it ready if none holds it.
function pass(job, index)
  local gate = job.gates[index]
  if not gate then
    if job.window then
      close_slot(job)
    end
    return push_back(job.id, job.queue, job.priority)
  end
  if take_permit(gate, job.id) then
    return go_on(job, index)
  end
  join_line(gate, place_in_line(job, gate), line_member(job, index))
  set(keys_of[job.queue].held, job.id, numeral[index])
end

-- Gives a permit to the first job in line, which makes `used` of them. Returns whether there was one.
local function let_in(gate, used, size)
  local member = call('ZPOPMIN', line_key(gate))[1]
  if not member then
    return false
  end
  local id, priority, is_last = decode('c16bB', member)
  local queue = sub(member, 19)
  set(keys_of[queue].held, id, false)
  if is_last == 1 then
    set_permits(gate, id, used, size, 1)
    push_back(id, queue, priority)
    return true
  end
  local job = load(id)
  for index, own in ipairs(job and job.gates or NO_GATES) do
    if own.key == gate.key then
      set_permits(gate, id, used, size, 1)
      go_on(job, index)
      return true
    end
  end
  return let_in(gate, used, size)
end

-- Hands a permit to the first job in line, or returns it.
function release(gate)
  local holder, used, size, lined = nil, 1, 1, 1
  local stored = gate.is_limit and get(PERMITS, gate.key)
  if stored then
    holder, used, size, lined = decode(LIMIT, stored)
  end
  if used > size or lined == 0 then
    set_permits(gate, holder, used - 1, size, lined)
  elseif not let_in(gate, used, size) then
    set_permits(gate, holder, used - 1, size, 0)
  elseif used < size then
    -- A limit that was raised fills up by one more job at a time, which keeps each script short.
    let_in(gate, used + 1, size)
  end
end

-- The last first, so that a job let in at one gate does not wait at the next for this job.
function release_range(job, first, last)
  for index = last, first, -1 do
    local gate = job.gates[index]
    if not gate.spent then
      release(gate)
    end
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
  if job.due > (clock or now()) then
    schedule(job)
  else
    pass(job, job.is_new and 1 or kept_gates(job) + 1)
  end
end
