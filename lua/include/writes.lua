-- Gathers writes, so that a script makes a few commands with many values instead of many commands.
-- Nothing gathered is in Redis until `flush` or `send_early`.

-- `read` has the fields that are known to be in Redis, and `changed` those that are to be.
function hash(key)
  hashes[key], is_gathering = hashes[key] or { read = {}, changed = {} }, true
  return hashes[key]
end

function get(key, field)
  local found = hashes[key] or hash(key)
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
  (hashes[key] or hash(key)).changed[field] = value
end

-- Sets the field if it has no value, and returns whether it did. That takes one command, not two.
function set_if_free(key, field, value)
  local found = hashes[key]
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
  local found = open_batches[key]
  while found and found.command ~= command do
    found = found.other
  end
  if not found then
    found = { command = command, key = key, after = after, other = open_batches[key] }
    open_batches[key], batches[#batches + 1], is_gathering = found, found, true
  end
  return found
end

-- Sends what has been gathered for `key`, so that it can be read. It is one batch, with no `after`.
function send_early(key)
  local values = open_batches[key]
  if values then
    call_with(values.command, key, values)
    open_batches[key], values.command = nil, nil
  end
end

function add_to_count(field, change)
  if change ~= 0 and call('HINCRBY', prefix .. 'counts', field, change) == 0 then
    call('HDEL', prefix .. 'counts', field)
  end
end

-- The same, at the flush.
function count(field, change)
  counts[field], is_gathering = (counts[field] or 0) + change, true
end

-- Every partition uses the channel of the first. Hints are optional, so an ACL that forbids channels
-- must not fail the script.
local function send_hints(topics)
  redis.pcall('PUBLISH', string.match(prefix, '^valir:[^:]*') .. ':0}:hints', topics)
end

-- Tells waiting clients that a 16-byte topic changed.
function hint(topic)
  hints[#hints + 1], is_gathering = topic, true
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
  if set_count + delete_count > 0 then
    index_held(key, sets[1])
  end
end

function flush()
  if not is_gathering then
    return
  end
  for _, values in ipairs(batches) do
    local reply = values.command and call_with(values.command, values.key, values)
    if values.after then
      values.after(reply, values)
    end
  end
  for key, found in next, hashes do
    flush_hash(key, found.changed)
  end
  for field, change in next, counts do
    add_to_count(field, change)
  end
  if hints[1] then
    send_hints(concat(hints))
  end
  forget_gathered()
end
