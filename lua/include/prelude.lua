-- What one call knows: its namespace, its arguments and its time.
--
-- The library is built once and serves every call, so all that belongs to a call is declared here,
-- where `begin` resets it. A call's one key is the namespace's prefix. That holds the hash tag, so
-- every key made from it is in the call's slot. Arguments are read in order, with `take`. Times are
-- microseconds.

local call, byte, sub, concat = redis.call, string.byte, string.sub, table.concat
local encode, decode = struct.pack, struct.unpack

-- Globals are slow to reach from a library.
local ipairs, pairs, pcall, tonumber, unpack = ipairs, pairs, pcall, tonumber, unpack

local FORMAT = 1

local prefix, RECORDS, META, PERMITS, SLOTS, PENDING, DEADLINES, CANCELLED_RUNS
local arguments, taken, clock, loaded_meta, last_held_queue, last_held_key
local hashes, appends, counts, hints, returning, backs = {}, {}, {}, {}, {}, {}

local function begin(keys, values)
  arguments, taken, clock, loaded_meta, last_held_queue = values, 0, nil, nil, nil
  if next(hashes) or next(appends) or next(counts) or hints[1] or returning[1] then
    hashes, appends, counts, hints, returning, backs = {}, {}, {}, {}, {}, {}
  end
  if prefix ~= keys[1] then
    prefix = keys[1]
    RECORDS, META, PERMITS = prefix .. 'records', prefix .. 'meta', prefix .. 'permits'
    SLOTS, PENDING = prefix .. 'slots', prefix .. 'pending'
    DEADLINES, CANCELLED_RUNS = prefix .. 'deadlines', prefix .. 'cancelled'
  end
end

local function take()
  taken = taken + 1
  return arguments[taken]
end

local function more_arguments()
  return arguments[taken + 1] ~= nil
end

local function take_number()
  return tonumber(take())
end

local function now()
  if not clock then
    local time = call('TIME')
    clock = time[1] * 1000000 + time[2]
  end
  return clock
end

-- `unpack` fails near 8,000 values. The chunk is even, so that pairs stay together.
local function call_with(command, key, values)
  local reply
  if #values <= 4000 then
    return values[1] and call(command, key, unpack(values))
  end
  for first = 1, #values, 4000 do
    reply = call(command, key, unpack(values, first, math.min(first + 3999, #values)))
  end
  return reply
end

-- Small whole numbers as text. Lua would print each with `sprintf`, which is slow.
local numeral = setmetatable({}, {
  __index = function(known, number)
    known[number] = tostring(number)
    return known[number]
  end,
})

local function has(flags, flag)
  return flags % (flag + flag) >= flag
end
