-- Stores new jobs. `stamp` starts each record: the format and the time.

local ID_BYTES = 16
local FULL = string.rep('\0', ID_BYTES)

-- A queue, a priority, how many more jobs than entries there are, and how many entries.
local RUN = '<Hc0bI4I4'

local function store_run(stamp)
  local queue, priority, packed, size = decode(RUN, take())
  local entries = { take() }
  local records = { entries[1], stamp .. take() }
  for index = 2, size do
    entries[index] = take()
    records[2 * index - 1], records[2 * index] = entries[index], stamp .. take()
  end
  write_records(entries, records)
  push_now(queue, priority, entries)
  if packed > 0 then
    add_to_count('packed:' .. queue, packed)
  end
end

-- `lengths` remembers each queue's length, with this call's jobs.
local function has_room(queue, max_len, lengths)
  local length = lengths[queue] or count_ready(queue)
    + call('ZCARD', keys_of[queue].scheduled) + call('HLEN', keys_of[queue].held)
  lengths[queue] = length < max_len and length + 1 or length
  return length < max_len
end

local NEW_JOB = '<c16dddHbHc0I4c0'

-- Reads a NEW_JOB: its id, a delay, a time before which it must not run, its queue's `max_len` or
-- -1, its flags, priority, queue and rules.
function read_job(head, body)
  local id, delay, earliest, max_len, flags, priority, queue, rules = decode(NEW_JOB, head)
  local time = now()
  local due = time + delay
  local job = new_job(id, time, due > earliest and due or earliest, flags, priority, queue, rules, body)
  job.is_new = true
  return job, max_len
end

-- Takes a count, and the ids of that many jobs with large bodies. A full Redis may have refused one.
function bodies_are_staged()
  for _ = 1, take_number() do
    if call('EXISTS', body_key(take())) == 0 then
      return false
    end
  end
  return true
end

-- Returns nothing if the job was stored under its own id; else that id and the one instead.
local function store(job, max_len, lengths)
  local instead = job.once and first_with_key(job)
  local first = instead and has(job.flags, TRACKED) and load(instead)
  if first then
    set_flag(first, TRACKED, true)
    save(first)
  end
  if not instead and max_len >= 0 and not waiting_in_slot(job) and not has_room(job.queue, max_len, lengths) then
    instead = FULL
    call('HSET', META, 'full', '1')
    free_keys(job)
  end
  if job.record == '' then
    call(instead and 'DEL' or 'PERSIST', body_key(job.id))
  end
  instead = instead or admit(job)
  return instead and job.id .. instead or nil
end

function store_job(head, body)
  return store(read_job(head, body))
end

-- Takes a job, and those after it that are alike.
local function store_alike(head, lengths, refused)
  local job, max_len = read_job(head, take())
  local due = job.due
  refused[#refused + 1] = store(job, max_len, lengths)
  while #(arguments[taken + 1] or '') == ID_BYTES do
    job.id, job.record, job.due = arguments[taken + 1], arguments[taken + 3], due
    if job.rules ~= arguments[taken + 2] then
      job.rules = arguments[taken + 2]
      rekey(job, job.rules, 1)
    end
    taken = taken + 3
    refused[#refused + 1] = store(job, max_len, lengths)
  end
end

-- Takes the rest of the arguments, which `enqueue.lua` describes, and returns what `store` did
-- for the jobs that it refused. If it stores nothing, it returns nil and the script's reply.
function store_jobs(topics_version)
  local topics = take()
  if topics ~= '' and topics ~= (topics_version or '0') then
    return nil, nil
  end
  if not bodies_are_staged() then
    return nil, redis.error_reply('OOM a large body was refused')
  end

  local stamp, lengths, refused = encode('<Bd', FORMAT, now()), {}, {}
  while more_arguments() do
    local head = take()
    if head == 'run' then
      store_run(stamp)
    else
      store_alike(head, lengths, refused)
    end
  end
  return refused
end
