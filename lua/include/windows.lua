-- The timing of debounced and throttled calls.
--
-- A key's calls merge into the job that `pending` names, until a gate admits it. `window:<key>` is
-- the time before which a call is not a leading one, or a throttled run may not start.

local function window_ends(slot)
  return tonumber(call('GET', prefix .. 'window:' .. slot)) or 0
end

function open_window(slot, ends)
  if ends > now() then
    -- Expiry counts whole milliseconds from the start of this call, so it gets some slack.
    call('SET', prefix .. 'window:' .. slot, ends, 'PX', ceil((ends - now()) / 1000) + 2)
  end
end

-- When a new call should run. `opened` is the time of the first call that it merges with.
function window_due(job, opened)
  local window = job.window
  local due = now() + window.interval
  if window.throttle then
    -- Its distance from the last run is kept when it is admitted.
    return max(job.due, window.leading and now() or due)
  end
  if window.leading then
    local leads = not opened and window_ends(job.slot) <= now()
    open_window(job.slot, due)
    due = leads and now() or due
  end
  return max(job.due, min(due, (opened or now()) + (job.max_wait or math.huge)))
end

-- A throttled job's earliest start.
function not_before(job)
  return job.window.throttle and not has(job.flags, FLUSHED) and window_ends(job.slot) or 0
end

function calls_key(id)
  return prefix .. 'calls:' .. id
end

-- A body as it stands among collected calls.
function as_call(job)
  local body = has(job.flags, LARGE) and call('GET', body_key(job.id)) or body_of(job)
  return encode('<I4', #body) .. body
end

-- Gives `into`, which is one of the two, every call of both but the last. Returns their size.
function collect(earlier, later, into)
  local key = calls_key(earlier.id)
  local size = call('APPEND', key, as_call(earlier))
  if has(later.flags, COLLECTED) then
    size = call('APPEND', key, call('GETDEL', calls_key(later.id)) or '')
  end
  if earlier ~= into then
    call('RENAME', key, calls_key(into.id))
  end
  into.calls = earlier.calls + later.calls + 1
  set_flag(into, COLLECTED, true)
  return size
end
