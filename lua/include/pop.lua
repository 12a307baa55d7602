-- Takes entries off the front of a queue, with their records.
--
-- A `haul` gathers them: `entries`, `records`, and what is left of its `room` in jobs, its `bytes`
-- and its `rounds`. `missing` counts records that something other than Valir deleted.

LARGEST_PACK = 32

local function put_back(key, entries, first)
  local reversed = {}
  for index = #entries, first, -1 do
    reversed[#reversed + 1] = entries[index]
  end
  call_with('LPUSH', key, reversed)
end

-- Replaces a pack by its members at the front of the list.
local function expand(queue, key, pack)
  local ids = split(pack)
  put_back(key, ids, 1)
  count('packed:' .. queue, 1 - #ids)
  flush()
end

local function skip_gaps(queue, line, gaps, haul)
  local field = (tonumber(line) and 'gaps:' or 'parked-gaps:') .. queue
  local expected = min(gaps, tonumber(call('HGET', prefix .. 'counts', field)) or 0)
  count(field, -expected)
  haul.missing = haul.missing + gaps - expected
end

-- How many of the entries fit into `room` jobs, and the sizes of the packs among them, by index.
local function fitting(entries, room)
  local packs = {}
  for index = 1, #entries do
    local size, place = byte(entries[index], 15, 16)
    if place == PACK then
      room, packs[index] = room - size + 1, size
    end
    if room < index then
      return index - 1, packs
    end
  end
  return #entries, packs
end

-- Adds the first `fit` entries to the haul, up to its bytes or a pack that has been split.
-- Returns how many it used, whether the next is such a pack, and the gaps among them.
local function gather(queue, entries, fit, packs, haul)
  local records = read_records(entries, fit)
  local kept, bodies, size = haul.entries, haul.records, #haul.entries
  local room, bytes, gaps, used, stale = haul.room, haul.bytes, 0, 0, false
  while used < fit and bytes > 0 do
    local index = used + 1
    local entry, record, jobs = entries[index], records[index], packs[index]
    if record then
      size = size + 1
      kept[size], bodies[size] = entry, record
      bytes = bytes - #record
      if jobs then
        room = room - jobs
        count('packed:' .. queue, 1 - jobs)
      else
        room = room - 1
        local low, high = byte(record, 10, 11)
        local flags = high and low + 256 * high or 0
        if flags > EXTENDED then
          if has(flags, COLLECTED) then
            bytes = bytes - call('STRLEN', calls_key(entry))
          end
          if has(flags, LARGE) then
            bytes = bytes - call('STRLEN', body_key(entry))
          end
          if has(flags, MERGES) then
            local is_whole, slot = pcall(slot_in, record, queue)
            set(SLOTS, is_whole and slot or '', false)
          end
        end
      end
    elseif jobs then
      stale = true
      break
    else
      gaps = gaps + 1
    end
    used = index
  end
  haul.room, haul.bytes = room, bytes
  return used, stale, gaps
end

-- Returns whether the line is now empty.
local function pop_line(queue, line, haul)
  local key = ready_key(queue, line)
  -- Entries may be packs or large, so the first round is small and sizes the next.
  -- It asks for two at least, so that one job does not take a second round to find the end.
  local wanted = min(haul.room, ceil(haul.room / LARGEST_PACK) + 1)
  while haul.room > 0 and haul.bytes > 0 and haul.rounds > 0 do
    haul.rounds = haul.rounds - 1
    local entries = call('LPOP', key, numeral[wanted])
    if not entries then
      return true
    end
    local room, bytes = haul.room, haul.bytes
    local fit, packs = fitting(entries, room)
    local used, stale, gaps = gather(queue, entries, fit, packs, haul)
    if gaps > 0 then
      skip_gaps(queue, line, gaps, haul)
    end
    if used == #entries then
      if #entries < wanted then
        return true
      end
    elseif stale or (used == fit and #haul.entries == 0) then
      put_back(key, entries, used + 2)
      expand(queue, key, entries[used + 1])
    else
      -- The next claim may have room for this pack whole.
      put_back(key, entries, used + 1)
      return false
    end
    local by_jobs = haul.room * max(used, 1) / max(room - haul.room, 1)
    local by_bytes = haul.bytes * max(used, 1) / max(bytes - haul.bytes, 1)
    wanted = ceil(max(1, min(by_jobs, by_bytes, 1024)))
  end
  return call('EXISTS', key) == 0
end

-- Pops lines in order. `accepts(name)` chooses among the parked ones. Returns whether jobs that
-- would have been accepted are left.
function pop(queue, haul, accepts)
  local lines_key = keys_of[queue].lines
  local lines = call('ZRANGE', lines_key, '0', '-1')
  local open, left = #lines, false
  for _, line in ipairs(lines) do
    if tonumber(line) or accepts(string.match(line, ':(.*)')) then
      left = left or not pop_line(queue, line, haul)
      if not left then
        call('ZREM', lines_key, line)
        open = open - 1
      end
    end
  end
  if open == 0 and lines[1] then
    call('SREM', prefix .. 'active', queue)
  end
  return left
end
