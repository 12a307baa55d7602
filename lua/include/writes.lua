-- Gathers writes, so that a script makes a few commands with many values instead of many commands.
-- Nothing gathered is in Redis until `flush`.

-- Each part of `gathered` is made when it is first needed.
local PARTS = { __index = function(parts, name)
  parts[name] = {}
  return parts[name]
end }

function gathering()
  gathered = gathered or setmetatable({}, PARTS)
  return gathered
end

-- `read` has the fields that are known to be in Redis, and `changed` those that are to be.
function hash(key)
  local hashes = (gathered or gathering()).hashes
  hashes[key] = hashes[key] or { read = {}, changed = {} }
  return hashes[key]
end

function get(key, field)
  local found = gathered and gathered.hashes[key] or hash(key)
  local value = found.changed[field]
  if value == nil then
    value = found.read[field]
  end
  if value == nil then
    value = call('HGET', key, field)
    found.read[field] = value
  end
  return value
end

-- `false` deletes the field.
function set(key, field, value)
  (gathered and gathered.hashes[key] or hash(key)).changed[field] = value
end

-- Sets the field if it has no value, and returns whether it did. That takes one command, not two.
function set_if_free(key, field, value)
  local found = gathered and gathered.hashes[key]
  if not found or (found.changed[field] == nil and found.read[field] == nil) then
    return call('HSETNX', key, field, value) == 1
  elseif get(key, field) then
    return false
  end
  found.changed[field] = value
  return true
end

-- The values of one `command` on `key`. `after(reply, values)` runs once it has been made.
function batch(command, key, after)
  local of_command = (gathered or gathering())[command]
  local found = of_command[key]
  if not found then
    found = { command = command, key = key, after = after }
    of_command[key], gathered.batches[#gathered.batches + 1] = found, found
  end
  return found
end

-- Makes a batch that has no `after` now, so that its values can be read.
function send_early(command, key)
  local values = gathered and gathered[command][key]
  if values and values[1] then
    call_with(command, key, values)
    for index = #values, 1, -1 do
      values[index] = nil
    end
  end
end

function count(field, change)
  local counts = gathering().counts
  counts[field] = (counts[field] or 0) + change
end

-- Every partition uses the channel of the first. Hints are optional, so an ACL that forbids channels
-- must not fail the script.
function send_hints(topics)
  redis.pcall('PUBLISH', string.match(prefix, '^valir:[^:]*') .. ':0}:hints', topics)
end

-- Tells waiting clients that a 16-byte topic changed.
function hint(topic)
  local hints = gathering().hints
  hints[#hints + 1] = topic
end

-- `queues:held` names the queues that have a `held:<queue>`.
local function index_held(key, has_grown)
  if sub(key, #prefix + 1, #prefix + 5) == 'held:' and (has_grown or call('EXISTS', key) == 0) then
    call(has_grown and 'SADD' or 'SREM', prefix .. 'queues:held', sub(key, #prefix + 6))
  end
end

local function flush_hash(key, changed)
  local sets, deletes, set_count, delete_count = {}, {}, 0, 0
  for field, value in next, changed do
    if value then
      sets[set_count + 1], sets[set_count + 2], set_count = field, value, set_count + 2
    else
      deletes[delete_count + 1], delete_count = field, delete_count + 1
    end
  end
  call_with('HSET', key, sets)
  call_with('HDEL', key, deletes)
  if key ~= RECORDS and set_count + delete_count > 0 then
    index_held(key, sets[1])
  end
end

local NONE = {}

-- `returning` outlasts a flush, since its jobs are pushed together and last first.
function flush()
  local parts = gathered and setmetatable(gathered, nil)
  if not parts then
    return
  end
  gathered = nil
  for _, values in ipairs(parts.batches or NONE) do
    local reply = call_with(values.command, values.key, values)
    if values.after then
      values.after(reply, values)
    end
  end
  for key, found in next, parts.hashes or NONE do
    flush_hash(key, found.changed)
  end
  for field, change in next, parts.counts or NONE do
    if change ~= 0 and call('HINCRBY', prefix .. 'counts', field, change) == 0 then
      call('HDEL', prefix .. 'counts', field)
    end
  end
  if parts.hints then
    send_hints(concat(parts.hints))
  end
  if parts.returning then
    gathering().returning = parts.returning
  end
end
