-- Records and packs. The architecture page of the manual draws their bytes.
--
-- An entry is what lists and leases hold: a job's id, or a pack's. Byte 15 of an id is the size of
-- the pack that it was stored in; byte 16 is its index there, or PACK for the pack itself.

PACK = 255
RULE = '<BI4dHc0'
local HEAD, EXTENSION = '<BdHbHc0', '<ddI4BBHI4c0I4c0'

-- Flags.
EXTENDED, LARGE, TRACKED, UNTYPED, MERGES, ALONE, PARKED, HOLDING = 1, 2, 4, 8, 16, 32, 64, 128
COLLECTED, SEALED, FLUSHED, SPENT = 256, 512, 1024, 2048

-- Kinds of rule.
UNTIL_END, PARKED_AS, MERGED_KEYS, TICK_OF, GROUP = 3, 8, 11, 16, 17
local IDEMPOTENCY, SLOT, DEBOUNCE, THROTTLE, MAX_WAIT, CONCURRENCY, RATE = 1, 2, 5, 6, 7, 9, 10

function set_flag(job, flag, on)
  if (job.flags % (flag + flag) >= flag) ~= on then
    job.flags = job.flags + (on and flag or -flag)
  end
end

NO_GATES = {}

-- The bytes of a rule before its key, and those of a record before its rules but for its queue's.
local BEFORE_KEY, BEFORE_RULES = 13, 42

function read_rules(job)
  local rules, at = job.rules, 1
  job.gates, job.groups = NO_GATES, nil
  while at <= #rules do
    local kind, permits, window, key
    kind, permits, window, key, at = decode(RULE, rules, at)
    if kind == IDEMPOTENCY then
      job.once, job.once_ms = key, ceil(window / 1000)
    elseif kind == MERGED_KEYS then
      job.merged_keys_ms = window
    elseif kind == SLOT then
      job.slot = key
    elseif kind == DEBOUNCE or kind == THROTTLE then
      job.slot = key
      job.window = {
        throttle = kind == THROTTLE, interval = window, leading = has(permits, 1), collect = has(permits, 2),
      }
    elseif kind == PARKED_AS then
      job.parked_as = key
    elseif kind == TICK_OF then
      job.schedule = key
    elseif kind == GROUP then
      job.groups = job.groups or {}
      job.groups[#job.groups + 1] = key
    elseif kind == MAX_WAIT then
      job.max_wait = window
    else
      local gate = { key = key, permits = permits, hold = kind, is_limit = kind == CONCURRENCY or kind == RATE }
      if kind == RATE then
        job.rate, gate.window = gate, window
      end
      if job.gates == NO_GATES then
        job.gates = { gate }
      else
        job.gates[#job.gates + 1] = gate
      end
    end
  end
end

-- Gives `job` the keys of the rules at `at`, which differ from its own in nothing else. That takes a
-- fraction of the time of reading them. They are in this order, and none after the gates has a key.
function rekey(job, rules, at)
  local gates = job.gates
  if job.schedule then
    job.schedule, at = decode('<Hc0', rules, at + BEFORE_KEY)
  end
  if job.once then
    job.once, at = decode('<Hc0', rules, at + BEFORE_KEY)
  end
  if job.slot then
    job.slot, at = decode('<Hc0', rules, at + BEFORE_KEY)
  end
  for index = 1, #gates do
    gates[index].key, at = decode('<Hc0', rules, at + BEFORE_KEY)
  end
end

-- What most jobs have. It is not in each job's table, since one that outgrows 16 fields is slow.
local USUAL = { __index = {
  attempts = 0, crashes = 0, suspicion = 0, opened = 0, calls = 0, notes = '', body_at = 1, gates = NO_GATES,
} }

function new_job(id, enqueued, due, flags, priority, queue, rules, record)
  local job = setmetatable({
    id = id, enqueued = enqueued, due = due, flags = flags, priority = priority, queue = queue,
    rules = rules, record = record, is_new = false,
  }, USUAL)
  if rules ~= '' then
    read_rules(job)
  end
  return job
end

local function parse(id, record)
  local version, enqueued, flags, priority, queue, at = decode(HEAD, record)
  if version ~= FORMAT then
    error('not a record')
  end
  local due, opened, attempts, crashes, suspicion, calls, rules, notes = enqueued, 0, 0, 0, 0, 0, '', ''
  if has(flags, EXTENDED) then
    due, opened, attempts, crashes, suspicion, calls, rules, notes, at = decode(EXTENSION, record, at)
  end
  local job = new_job(id, enqueued, due, flags, priority, queue, rules, record)
  job.body_at = at
  if notes ~= '' or opened + attempts + crashes + calls > 0 then
    job.opened, job.attempts, job.crashes, job.suspicion = opened, attempts, crashes, suspicion
    job.calls, job.notes = calls, notes
  end
  return job
end

-- The slot of a job that MERGES, with no more of its record read.
function slot_in(record, queue)
  local at, kind, key, _ = BEFORE_RULES + #queue + 1
  repeat
    kind, _, _, key, at = decode(RULE, record, at)
  until kind == SLOT
  return key
end

-- Lua hashes every string that it makes, so the body is cut out only when it is needed.
function body_of(job)
  return job.body_at == 1 and job.record or sub(job.record, job.body_at)
end

local FRONT = HEAD .. 'ddI4BBHI4'

-- A record up to its rules.
local function front_of(job)
  return encode(FRONT, FORMAT, job.enqueued, job.flags - job.flags % 2 + EXTENDED, job.priority, #job.queue, job.queue,
    job.due, job.opened, job.attempts, job.crashes, job.suspicion, job.calls, #job.rules)
end

-- New jobs that are alike are one table, and mostly have one front. Their records are seldom read
-- in the same call, so they go into a batch, which `load` sends first.
local last_job, last_due, last_size, last_front

function save(job)
  local rules = job.rules
  if not job.is_new then
    local record = front_of(job) .. rules .. encode('<I4', #job.notes) .. job.notes .. body_of(job)
    return set(bucket_of(job.id), job.id, record)
  elseif job ~= last_job or job.due ~= last_due or #rules ~= last_size then
    last_job, last_due, last_size, last_front = job, job.due, #rules, front_of(job)
  end
  local records = batch('HSET', bucket_of(job.id))
  local size = #records
  records[size + 1], records[size + 2] = job.id, last_front .. rules .. '\0\0\0\0' .. job.record
end

-- The job, or nil. Bytes that are no record become the body of a job in `queue`, whose worker
-- will bury it, so that damage stops no script.
function load(id, queue)
  local bucket = bucket_of(id)
  send_early(bucket)
  local record = get(bucket, id)
  if not record then
    return nil
  end
  local ok, job = pcall(parse, id, record)
  if ok then
    return job
  end
  local nameless = '\0\0\0\0'
  return queue and parse(id, encode(HEAD, FORMAT, now(), 0, 0, #queue, queue) .. nameless .. record)
end

function body_key(id)
  return prefix .. 'body:' .. id
end

function is_pack(entry)
  return byte(entry, 16) == PACK
end

-- The pack that this job was stored in, if any. It may have been split since.
function pack_of(id)
  return byte(id, 15) > 0 and not is_pack(id) and sub(id, 1, 15) .. '\255'
end

function members(pack)
  local ids, block = {}, sub(pack, 1, 15)
  for index = 1, byte(pack, 15) do
    ids[index] = block .. string.char(index - 1)
  end
  return ids
end

local function unpacked(record, size)
  local at = select(6, decode(HEAD, record))
  local head, records = sub(record, 1, at - 1), {}
  for index = 1, size do
    local body
    body, at = decode('<Hc0', record, at)
    records[index] = head .. body
  end
  return records
end

-- Turns a pack into ordinary records, which is all that other transitions know, and returns their
-- ids. A list may still hold the pack's entry: with no record, it stands for its members.
function split(pack)
  local bucket = bucket_of(pack)
  local ids, record = members(pack), get(bucket, pack)
  if record then
    local ok, records = pcall(unpacked, record, #ids)
    for index, id in ipairs(ids) do
      set(bucket, id, ok and records[index] or '\0' .. record)
    end
    set(bucket, pack, false)
  end
  return ids
end
