-- Lets a job in under its rules, or merges it into the one that waits in its slot.

local MOST_CALLS, MOST_COLLECTED_BYTES = 1000, 4 * 2 ^ 20

-- A raw call that brings its own window cannot know that its type collects.
local function collects(job)
  return job.window and job.window.collect or has(job.flags, COLLECTED)
end

-- Makes `into` stand for `job` too. `later`, which is one of the two, gives the body.
function merge(job, into, later)
  if collects(job) or collects(into) then
    local size = collect(later == job and into or job, later, into)
    into.attempts = max(into.attempts, job.attempts)
    set_flag(into, SEALED, into.calls + 1 >= MOST_CALLS or size >= MOST_COLLECTED_BYTES)
  end
  if later == job then
    if has(job.flags, LARGE) then
      call('RENAME', body_key(job.id), body_key(into.id))
    elseif has(into.flags, LARGE) then
      call('DEL', body_key(into.id))
    end
    set_flag(into, LARGE, has(job.flags, LARGE))
    into.record, into.body_at, into.enqueued = job.record, job.body_at, job.enqueued
  elseif has(job.flags, LARGE) then
    call('DEL', body_key(job.id))
  end
  set_flag(into, TRACKED, has(into.flags, TRACKED) or has(job.flags, TRACKED))
  pass_keys_on(job, into)
  if job.groups then
    groups.hand_over(job, into)
  end
end

-- Moves a pending job, which is scheduled or held, to a new time.
function reschedule(job, due)
  local gate = get(keys_of[job.queue].held, job.id)
  if gate and due > now() then
    release_range(job, 1, leave_line(job, tonumber(gate)))
  elseif gate then
    return
  end
  job.due = due
  schedule(job)
end

-- A full collection takes no more calls, and runs as soon as it may.
local function seal(job)
  close_slot(job)
  -- Under a name that no call merges into, a flush still finds it. A cancel looks in `full:<key>`.
  set(PENDING, job.slot .. job.id, job.id)
  call('ZADD', prefix .. 'full:' .. job.slot, tick(), job.id)
  if not get(keys_of[job.queue].held, job.id) then
    flush()
    unschedule(job)
    job.due = now()
    save(job)
    enter(job)
  end
end

function save_merged(job)
  save(job)
  if has(job.flags, SEALED) then
    seal(job)
  end
end

-- A new call puts off a debounce, and takes the place of a retry.
local function retime(into, job)
  local is_retry = into.notes ~= ''
  if is_retry then
    into.notes, into.opened = '', now()
    into.attempts = job.window.collect and into.attempts or 0
  end
  if is_retry or not job.window.throttle then
    set_flag(into, FLUSHED, false)
    reschedule(into, window_due(job, into.opened))
  end
end

function waiting_in_slot(job)
  local id = job.slot and get(slots_of(job), job.slot)
  return id and load(id)
end

-- Returns the id of the job that it merged into, if it did.
function admit(job)
  local slots = job.slot and slots_of(job)
  local waiting = slots and not set_if_free(slots, job.slot, job.id) and get(slots, job.slot)
  local into = waiting and load(waiting)
  if into then
    -- A raw submission gets its rules late, so it can be the earlier call.
    local later = job.enqueued >= into.enqueued and job or into
    merge(job, into, later)
    if job.window then
      retime(into, job)
    end
    save_merged(into)
    return into.id
  end
  if waiting then
    set(slots, job.slot, job.id)
  end
  if job.window then
    job.due, job.opened = window_due(job), now()
  elseif job.slot then
    set_flag(job, MERGES, true)
  end
  save(job)
  enter(job)
end
