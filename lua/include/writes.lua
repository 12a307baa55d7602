-- Gathers writes, so that a script makes a few commands with many values instead of many commands.
-- Nothing gathered is in Redis until `flush`.

function hash(key)
  local found = hashes[key]
  if not found then
    found = { values = {}, changed = {} }
    hashes[key] = found
  end
  return found
end

function get(key, field)
  local values = (hashes[key] or hash(key)).values
  if values[field] == nil then
    values[field] = call('HGET', key, field)
  end
  return values[field]
end

-- `false` deletes the field.
function set(key, field, value)
  local found = hashes[key] or hash(key)
  found.values[field], found.changed[field] = value, true
end

-- Returns the field's value, or sets it if it has none. A new field then costs one command, not two.
function get_or_set(key, field, value)
  local found = hashes[key]
  if (not found or found.values[field] == nil) and call('HSETNX', key, field, value) == 1 then
    return false
  end
  return get(key, field) or set(key, field, value)
end

-- The values of one `command` on `key`. `after(reply, count)` runs once it has been made.
function batch(command, key, after)
  local name = command .. key
  local found = appends[name]
  if not found then
    found = { command = command, key = key, after = after }
    appends[name] = found
  end
  return found
end

function count(field, change)
  counts[field] = (counts[field] or 0) + change
end

-- Every partition uses the channel of the first. Hints are optional, so an ACL that forbids channels
-- must not fail the script.
function send_hints(topics)
  redis.pcall('PUBLISH', string.match(prefix, '^valir:[^:]*') .. ':0}:hints', topics)
end

-- Tells waiting clients that a 16-byte topic changed.
function hint(topic)
  hints[#hints + 1] = topic
end

-- `queues:held` names the queues that have a `held:<queue>`.
local function index_held(key, has_grown)
  if sub(key, #prefix + 1, #prefix + 5) == 'held:' and (has_grown or call('EXISTS', key) == 0) then
    call(has_grown and 'SADD' or 'SREM', prefix .. 'queues:held', sub(key, #prefix + 6))
  end
end

function flush()
  for key, found in pairs(hashes) do
    local sets, deletes = {}, {}
    for field in pairs(found.changed) do
      local value = found.values[field]
      if value then
        sets[#sets + 1] = field
        sets[#sets + 1] = value
      else
        deletes[#deletes + 1] = field
      end
    end
    call_with('HSET', key, sets)
    call_with('HDEL', key, deletes)
    if key ~= RECORDS and (sets[1] or deletes[1]) then
      index_held(key, sets[1])
    end
    hashes[key] = nil
  end
  for name, found in pairs(appends) do
    local reply = call_with(found.command, found.key, found)
    if found.after then
      found.after(reply, found)
    end
    appends[name] = nil
  end
  for queue in pairs(backs) do
    backs[queue] = nil
  end
  for field, change in pairs(counts) do
    if change ~= 0 and call('HINCRBY', prefix .. 'counts', field, change) == 0 then
      call('HDEL', prefix .. 'counts', field)
    end
    counts[field] = nil
  end
  if hints[1] then
    send_hints(concat(hints))
    hints = {}
  end
end
