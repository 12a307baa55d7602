-- Where jobs wait for a worker or for their time.
--
-- A queue has one list for each line in use. A line is a priority, or "priority:name" for jobs
-- that are parked until a worker knows their name. `lines:<queue>` orders them for claims.

function ready_key(queue, line)
  return keys_of[queue].ready .. line
end

function wake(queue)
  call('ZADD', keys_of[queue].wake, '0', '')
end

local function open_line(queue, priority, name)
  local line = name and numeral[priority] .. ':' .. name or numeral[priority]
  call('ZADD', keys_of[queue].lines, numeral[(name and 0 or 1) - 2 * priority], line)
  call('SADD', prefix .. 'active', queue)
  wake(queue)
end

local function open_if_new(length, list)
  if length == #list then
    open_line(list.queue, list.priority, list.name)
  end
end

-- The entries to push on a line with `command`: RPUSH for the back, LPUSH for the front.
function line_of(command, queue, priority, name)
  local line = name and numeral[priority] .. ':' .. name or numeral[priority]
  local list = batch(command, ready_key(queue, line), open_if_new)
  list.queue, list.priority, list.name = queue, priority, name
  return list
end

-- Pushes entries on the back of a line now, behind any that have been gathered.
function push_now(queue, priority, entries)
  flush()
  if call_with('RPUSH', keys_of[queue].ready .. numeral[priority], entries) == #entries then
    open_line(queue, priority)
  end
end

-- `backs` remembers each queue's last line, since its key is slow to make.
function push_back(id, queue, priority)
  local list = backs[queue]
  if not list or list.priority ~= priority then
    list = line_of('RPUSH', queue, priority)
    backs[queue] = list
  end
  list[#list + 1] = id
end

-- Enough to make a job without gates ready, with no need to read its record.
function scheduled_member(job)
  return job.id .. two_bytes[job.priority % 256 + 256 * #job.gates]
end

local function note_earliest(_, due)
  if call('ZADD', prefix .. 'due', 'LT', 'CH', due.earliest, due.name) == 1 then
    wake(due.queue)
  end
end

-- Adds to a set by time that `due` knows as `name`. A worker of `queue` is woken to time it.
function add_due(key, name, queue, time, member)
  local due = batch('ZADD', key, note_earliest)
  local size = #due
  if size == 0 or time < due.earliest then
    due.name, due.queue, due.earliest = name, queue, time
  end
  due[size + 1], due[size + 2] = time, member
end

function schedule(job)
  add_due(keys_of[job.queue].scheduled, job.queue, job.queue, job.due, scheduled_member(job))
end

-- Lists hold packs, and gaps where cancelled jobs were; two counters make up the difference.
function count_ready(queue)
  local ready, parked = 0, 0
  for _, line in ipairs(call('ZRANGE', keys_of[queue].lines, 0, -1)) do
    local length = call('LLEN', ready_key(queue, line))
    ready = ready + length
    parked = parked + (tonumber(line) and 0 or length)
  end
  local fields = call('HMGET', prefix .. 'counts',
    'packed:' .. queue, 'gaps:' .. queue, 'parked-gaps:' .. queue)
  local parked_gaps = fields[3] or 0
  return ready + (fields[1] or 0) - (fields[2] or 0) - parked_gaps, parked - parked_gaps
end
