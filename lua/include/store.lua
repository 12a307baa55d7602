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

local function first_with_key(job)
  local id = job.keys and call('GET', job.keys[1].key)
  local first = id and has(job.flags, TRACKED) and load(id)
  if first then
    set_flag(first, TRACKED, true)
    save(first)
  end
  return id
end

-- Returns nothing if the job was stored under its own id; else that id and the one instead.
local function store_job(stamp, lengths)
  local job = parse(take(), stamp .. take())
  job.due = math.max(now() + take_number(), take_number())
  local max_len = take_number()
  local instead = first_with_key(job)
  if not instead and max_len >= 0 and not waiting_in_slot(job) and not has_room(job.queue, max_len, lengths) then
    instead = FULL
    call('HSET', META, 'full', '1')
  end
  if instead then
    call('DEL', body_key(job.id))
  else
    if job.keys then
      call('SET', job.keys[1].key, job.id, 'PX', math.ceil(job.keys[1].window / 1000))
    end
    if has(job.flags, LARGE) then
      call('PERSIST', body_key(job.id))
    end
    instead = admit(job)
  end
  return instead and job.id .. instead or nil
end
