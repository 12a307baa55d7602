-- The indexes of dead letters.
--
-- `dead:<queue>` and `cause:<cause>` order ids by time of death. A cause is eight bytes that Rust
-- makes of an error. `causes` counts the letters of each, `cause_of` maps an id to its own, and
-- `queues:dead` names the queues that have any.

local CRASHES = string.rep('\0', 8)

local function count_cause(added, letters)
  call('ZINCRBY', prefix .. 'causes', numeral[added], letters.cause)
end

local function note_queue(_, letters)
  call('SADD', prefix .. 'queues:dead', letters.queue)
end

-- A job that crashed its workers comes without a cause.
function file_letter(job, cause)
  cause = cause or CRASHES
  local time = tick()
  local of_queue = batch('ZADD', prefix .. 'dead:' .. job.queue, note_queue)
  local of_cause = batch('ZADD', prefix .. 'cause:' .. cause, count_cause)
  of_queue.queue, of_cause.cause = job.queue, cause
  for _, letters in ipairs({ of_queue, of_cause }) do
    letters[#letters + 1] = time
    letters[#letters + 1] = job.id
  end
  set(prefix .. 'cause_of', job.id, cause)
end

function unfile_letter(job)
  local dead_key, cause = prefix .. 'dead:' .. job.queue, get(prefix .. 'cause_of', job.id)
  call('ZREM', dead_key, job.id)
  if call('EXISTS', dead_key) == 0 then
    call('SREM', prefix .. 'queues:dead', job.queue)
  end
  if cause then
    set(prefix .. 'cause_of', job.id, false)
    call('ZREM', prefix .. 'cause:' .. cause, job.id)
    if tonumber(call('ZINCRBY', prefix .. 'causes', '-1', cause)) <= 0 then
      call('ZREM', prefix .. 'causes', cause)
    end
  end
end
