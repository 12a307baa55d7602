-- Stores new jobs. `stamp` starts each record: the format and the time.

local FULL = string.rep('\0', 16)

local function store_run(stamp)
  local queue = take()
  local list, records = line_of('RPUSH', queue, take_number()), batch('HSET', RECORDS)
  local packed = take_number()
  if packed > 0 then
    count('packed:' .. queue, packed)
  end
  for _ = 1, take_number() do
    local entry = take()
    list[#list + 1] = entry
    records[#records + 1] = entry
    records[#records + 1] = stamp .. take()
  end
end

-- `lengths` remembers each queue's length, with this call's jobs.
local function has_room(queue, max_len, lengths)
  local length = lengths[queue] or count_ready(queue)
    + call('ZCARD', prefix .. 'scheduled:' .. queue) + call('HLEN', held_key(queue))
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
  return new_job(id, time, due > earliest and due or earliest, flags, priority, queue, rules, body), max_len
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
function store_job(head, body, lengths)
  local job, max_len = read_job(head, body)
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
  if has(job.flags, LARGE) then
    call(instead and 'DEL' or 'PERSIST', body_key(job.id))
  end
  instead = instead or admit(job)
  return instead and job.id .. instead or nil
end

-- Takes the rest of the arguments, which `enqueue.lua` describes, and returns what `store_job` did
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
      refused[#refused + 1] = store_job(head, take(), lengths)
    end
  end
  return refused
end
