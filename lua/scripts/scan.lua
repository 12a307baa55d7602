-- Reads a bounded stretch of one shelf: a place where jobs wait, run or lie dead.
--
-- In:  the shelf; its queue or cause; "newest" or "oldest", for dead letters; how many jobs to aim
--      for; the most bytes of a large body; the position: a line, a number, an entry, a last score.
-- Out: the next position or nil; the entries; their records; for each, a number (the time of
--      death, the lease's token, or 1 if it is parked or held); their keys, if they wait on one;
--      and for each large body, its size and its start.

local SEEK, BEHIND = 4096, 256

meta()
local shelf, owner, order, room, preview = take(), take(), take(), take_number(), take_number()
local line, at, anchor, last = take(), take_number(), take(), take_number()
local entries, records, marks, keys, large, bytes = {}, {}, {}, {}, {}, 2 ^ 20

local function add(entry, mark, key)
  local record = call('HGET', bucket_of(entry), entry)
  if not record and is_pack(entry) then
    for _, id in ipairs(members(entry)) do
      add(id, mark)
    end
    return
  end
  room = room - (is_pack(entry) and byte(entry, 15) or 1)
  if record then
    local index = #entries + 1
    entries[index], records[index], marks[index], keys[index] = entry, record, mark, key
    bytes = bytes - #record
    if has(byte(record, 10) or 0, LARGE) then
      local start = call('GETRANGE', body_key(entry), '0', preview - 1)
      large[#large + 1] = { entry, call('STRLEN', body_key(entry)), start }
      bytes = bytes - #start
    end
  end
end

local function is_full()
  return room <= 0 or bytes <= 0
end

-- Workers take from the front, so the entry that was read last may have moved. Returns the index
-- after it; or an earlier one and true, if it is still to be sought.
local function resume(key)
  if at == 0 or call('LINDEX', key, at - 1) == anchor then
    return at
  end
  local first = max(min(at, call('LLEN', key)) - SEEK, 0)
  for index, entry in ipairs(call('LRANGE', key, first, first + SEEK + BEHIND)) do
    if entry == anchor then
      return first + index
    end
  end
  return first, first > 0
end

local function rank_of(name)
  return (tonumber(name) and 1 or 0) - 2 * (tonumber(string.match(name, '^-?%d+')) or 0)
end

local function scan_lines()
  local lines_key = keys_of[owner].lines
  local rank = line ~= '' and call('ZRANK', lines_key, line)
  local lines = rank and call('ZRANGE', lines_key, rank, '-1')
    or call('ZRANGE', lines_key, line == '' and '-inf' or rank_of(line), '+inf', 'BYSCORE')
  for _, name in ipairs(lines) do
    local is_parked, key = not tonumber(name), ready_key(owner, name)
    if is_parked or shelf == 'lines' then
      local index, seeking = 0, false
      if name == line then
        index, seeking = resume(key)
      end
      if seeking then
        return { name, index, anchor, 0 }
      end
      local found = call('LRANGE', key, index, index + room)
      for offset, entry in ipairs(found) do
        add(entry, is_parked and 1 or 0)
        if is_full() then
          return { name, index + offset, entry, 0 }
        end
      end
    end
  end
end

-- Lua's own `<` follows the server's locale, and sorted sets compare bytes.
local function is_before(a, b)
  for index = 1, min(#a, #b) do
    if byte(a, index) ~= byte(b, index) then
      return byte(a, index) < byte(b, index)
    end
  end
  return #a < #b
end

-- The rank of the first member after the position. The one that it names may be gone.
local function rank_after(key)
  local low = call('ZCOUNT', key, '-inf', string.format('(%.0f', at))
  local high = call('ZCOUNT', key, '-inf', at)
  while low < high do
    local middle = math.floor((low + high) / 2)
    if is_before(anchor, call('ZRANGE', key, middle, middle)[1]) then
      high = middle
    else
      low = middle + 1
    end
  end
  return low
end

local function add_scored(found)
  for index = 1, #found, 2 do
    local score = tonumber(found[index + 1])
    if score > last then
      return
    end
    add(sub(found[index], 1, 16), score)
    if is_full() then
      return { '', score, found[index], last }
    end
  end
end

-- It ends at the last score that there was when it began, so it does not chase new jobs.
local function scan_upwards(key, after, up_to)
  if anchor == '' then
    last = up_to or tonumber(call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2]) or 0
  end
  local first = anchor == '' and call('ZCOUNT', key, '-inf', after or -1) or rank_after(key)
  return add_scored(call('ZRANGE', key, first, first + room, 'WITHSCORES'))
end

local function scan_dead(key)
  if order == 'oldest' then
    return scan_upwards(key)
  end
  last = 2 ^ 53
  local below = anchor == '' and '+inf' or string.format('(%.0f', at)
  return add_scored(call('ZRANGE', key, below, '-inf', 'BYSCORE', 'REV', 'LIMIT', '0', room, 'WITHSCORES'))
end

local function scan_hash(key, visit)
  local found = call('HSCAN', key, string.format('%.0f', at), 'COUNT', min(room, 128))
  for index = 1, #found[2], 2 do
    visit(found[2][index], found[2][index + 1])
  end
  return found[1] ~= '0' and { '', tonumber(found[1]), '', 0 }
end

local function add_lease(handle, leased)
  for _, entry in ipairs(entries_in(leased)) do
    add(entry, (decode('<I8', handle)))
  end
end

local function add_held(id, gate)
  local job = load(id)
  gate = job and job.gates[tonumber(gate)]
  add(id, 1, gate and gate.key or '')
end

local function add_pending(_, id)
  local job = load(id)
  if job then
    add(id, get(keys_of[job.queue].held, id) and 1 or 0, job.slot or '')
  end
end

local next_position
if shelf == 'lines' or shelf == 'parked' then
  next_position = scan_lines()
elseif shelf == 'due' then
  next_position = scan_upwards(keys_of[owner].scheduled, nil, now())
elseif shelf == 'scheduled' then
  next_position = scan_upwards(keys_of[owner].scheduled, now())
elseif shelf == 'dead' or shelf == 'cause' then
  next_position = scan_dead(prefix .. shelf .. ':' .. owner)
elseif shelf == 'running' then
  next_position = scan_hash(keys_of[owner].leases, add_lease)
elseif shelf == 'held' then
  next_position = scan_hash(keys_of[owner].held, add_held)
else
  next_position = scan_hash(PENDING, add_pending)
end
return { next_position or false, concat(entries), records, marks, keys, large }
