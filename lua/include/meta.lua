-- The namespace's own state: its format, its counter, and when a worker was last heard from.

local TIMES = '<dddd'
local NEVER = encode(TIMES, 0, 0, 0, 0)

function check_format(format)
  if format and format ~= numeral[FORMAT] and tonumber(format) > FORMAT then
    error({ err = 'FORMAT ' .. format .. ' is newer than this release' })
  end
end

-- Refuses a newer format, so call it before the first write.
function meta()
  if not loaded_meta then
    local fields = call('HMGET', META, 'format', 'times', 'roster', 'full', 'topics', 'epoch', 'unplanned')
    check_format(fields[1])
    local last, heard, resumed, forgiven = decode(TIMES, fields[2] or NEVER)
    loaded_meta = {
      roster = tonumber(fields[3] or 0), full = fields[4], topics = tonumber(fields[5] or 0),
      epoch = tonumber(fields[6] or 0), unplanned = fields[7],
      tick = last, heard = heard, resumed = resumed, forgiven = forgiven, changed = false,
    }
  end
  return loaded_meta
end

function save_meta()
  local m = loaded_meta
  if m and m.changed then
    local times = encode(TIMES, m.tick, m.heard, m.resumed, m.forgiven)
    call('HSET', META, 'format', numeral[FORMAT], 'times', times)
  end
end

-- A number greater than every earlier one, even if a failover lost the last: the time, or more.
function tick()
  local m, time = loaded_meta or meta(), clock or now()
  m.tick, m.changed = time > m.tick and time or m.tick + 1, true
  return m.tick
end

-- Wakes producers that wait for a `max_len`.
function made_room()
  if meta().full then
    meta().full = false
    call('HDEL', META, 'full')
    hint('room in a queue.')
  end
end

function commit()
  flush()
  save_meta()
end
