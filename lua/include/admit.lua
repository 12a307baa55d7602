-- Lets a job in under its rules, or merges it into the one that waits in its slot.

local function merge(job, into)
  -- A raw submission gets its rules late, so it can be the earlier call.
  if job.enqueued >= into.enqueued then
    if has(job.flags, LARGE) then
      call('RENAME', body_key(job.id), body_key(into.id))
    elseif has(into.flags, LARGE) then
      call('DEL', body_key(into.id))
    end
    set_flag(into, LARGE, has(job.flags, LARGE))
    into.body, into.enqueued = job.body, job.enqueued
  elseif has(job.flags, LARGE) then
    call('DEL', body_key(job.id))
  end
  set_flag(into, TRACKED, has(into.flags, TRACKED) or has(job.flags, TRACKED))
  for _, once in ipairs(job.keys or {}) do
    call('SET', once.key, into.id, 'XX', 'KEEPTTL')
    local key = sub(once.key, #prefix + 1)
    into.rules = into.rules .. encode(RULE, IDEMPOTENCY, 0, once.window, #key, key)
  end
  save(into)
end

local function waiting_in_slot(job)
  local id = job.slot and get(SLOTS, job.slot)
  return id and load(id)
end

-- Returns the id of the job that it merged into, if it did.
local function admit(job)
  local into = waiting_in_slot(job)
  if into then
    merge(job, into)
    return into.id
  end
  if job.slot then
    set(SLOTS, job.slot, job.id)
    set_flag(job, MERGES, true)
  end
  save(job)
  enter(job)
end
