-- What one call knows: its namespace, its arguments and its time.
--
-- The library is built once and serves every call, so all that belongs to a call is declared here,
-- where `begin` resets it. A call's one key is the namespace's prefix. That holds the hash tag, so
-- every key made from it is in the call's slot. Arguments are read in order, with `take`. Times are
-- microseconds.

local call, byte, sub, concat = redis.call, string.byte, string.sub, table.concat
local encode, decode = struct.pack, struct.unpack

-- Globals are slow to reach from a library.
local ipairs, next, pairs, pcall, setmetatable = ipairs, next, pairs, pcall, setmetatable
local tonumber, unpack, ceil, max, min = tonumber, unpack, math.ceil, math.max, math.min

local FORMAT = 1

local prefix, RECORDS, META, PERMITS, SLOTS, PENDING, DEADLINES, CANCELLED_RUNS
local arguments, taken, clock, loaded_meta

-- What the call has gathered: see `writes.lua`. `returning` is for `settle.lua`.
local is_gathering, hashes, batches, open_batches, backs, counts, hints, returning

local function forget_gathered()
  is_gathering, hashes, batches, open_batches, backs, counts, hints = false, {}, {}, {}, {}, {}, {}
end

-- A table that makes each value when it is first asked for. Those that are tables last until the
-- next garbage collection.
local function memo(make)
  return setmetatable({}, {
    __mode = 'v',
    __index = function(known, key)
      local value = make(key)
      known[key] = value
      return value
    end,
  })
end

-- Each queue's keys. Lua hashes every string that it makes, so they are not made for each job.
local keys_of

local function name_keys(queue)
  return {
    lines = prefix .. 'lines:' .. queue, wake = prefix .. 'wake:' .. queue, held = prefix .. 'held:' .. queue,
    scheduled = prefix .. 'scheduled:' .. queue, leases = prefix .. 'leases:' .. queue,
    ready = prefix .. 'ready:' .. #queue .. ':' .. queue .. ':',
  }
end

local function begin(keys, values)
  arguments, taken, clock, loaded_meta, returning = values, 0, nil, nil, nil
  if is_gathering ~= false then
    forget_gathered()
  end
  if prefix ~= keys[1] then
    prefix, keys_of = keys[1], memo(name_keys)
    RECORDS, META, PERMITS = prefix .. 'records:', prefix .. 'meta', prefix .. 'permits'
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
  taken = taken + 1
  return tonumber(arguments[taken])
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
    reply = call(command, key, unpack(values, first, min(first + 3999, #values)))
  end
  return reply
end

-- Small whole numbers as text. Lua would print each with `sprintf`, which is slow.
local numeral = memo(tostring)

-- A priority and a byte, as `two_bytes[priority % 256 + 256 * byte]`.
local two_bytes = memo(function(number) return encode('<H', number) end)

local function has(flags, flag)
  return flags % (flag + flag) >= flag
end
