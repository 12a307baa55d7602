-- Arguments, time, and calls with many values.
--
-- KEYS[1] is the namespace's prefix. It holds the hash tag, so every key made from it is in the
-- script's slot. ARGV is read in order, with `take`. Times are microseconds.

local call, byte, sub, concat = redis.call, string.byte, string.sub, table.concat
local encode, decode = struct.pack, struct.unpack

local FORMAT = 1
local prefix = KEYS[1]

local taken = 0
local function take()
  taken = taken + 1
  return ARGV[taken]
end

local function take_number()
  return tonumber(take())
end

local clock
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
  for first = 1, #values, 4000 do
    reply = call(command, key, unpack(values, first, math.min(first + 3999, #values)))
  end
  return reply
end

local function has(flags, flag)
  return flags % (flag + flag) >= flag
end
