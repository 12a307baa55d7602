-- Stores jobs, in order.
--
-- In:  the lane; a count, and the ids of that many jobs with large bodies; then any number of
--        "run", a queue, a priority, how many more jobs than entries it has, a count, and that
--               many pairs of an entry and its record: plain jobs, which need no decision;
--        "job", an id, its record, a delay, a time before which it must not run, and its queue's
--               `max_len` or -1.
--      Records lack their stamp (the format and the time). Large bodies are already in their
--      keys, with a TTL.
-- Out: for each "job" that was not stored under its own id: that id, and the id of the job that
--      it duplicates, or zeros if its queue was full.

local receipt = earlier_reply()
if receipt then
  return receipt
end

for _ = 1, take_number() do
  if call('EXISTS', body_key(take())) == 0 then
    return redis.error_reply('OOM a large body was refused')
  end
end

local stamp = encode('<Bd', FORMAT, now())
local FULL, lengths, refused = string.rep('\0', 16), {}, {}

local function store_run()
  local queue = take()
  local list, records = line_of('RPUSH', queue, take_number()), batch('HSET', RECORDS)
  count('packed:' .. queue, take_number())
  for _ = 1, take_number() do
    local entry = take()
    list[#list + 1] = entry
    records[#records + 1] = entry
    records[#records + 1] = stamp .. take()
  end
end

local function has_room(queue, max_len)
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

local function store_job()
  local job = parse(take(), stamp .. take())
  job.due = math.max(now() + take_number(), take_number())
  local max_len = take_number()
  local instead = first_with_key(job)
  if not instead and max_len >= 0 and not waiting_in_slot(job) and not has_room(job.queue, max_len) then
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
  refused[#refused + 1] = instead and job.id .. instead or nil
end

while ARGV[taken + 1] do
  if take() == 'run' then
    store_run()
  else
    store_job()
  end
end
commit()
return with_receipt(concat(refused))
