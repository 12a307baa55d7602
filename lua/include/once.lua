-- Idempotency keys. Each names the job that was stored under it, for its window.
--
-- A job lists only its own key, since any number of calls can merge into it and bring theirs. If
-- such a job is cancelled or merges in turn, `heir:<id>` tells those keys: with nothing, or an id.

local function heir_key(id)
  return prefix .. 'heir:' .. id
end

-- Takes the job's key, or returns the id of the job that has it.
function first_with_key(job)
  local key = prefix .. job.once
  local id = call('SET', key, job.id, 'NX', 'GET', 'PX', job.once_ms)
  local heir = id and call('GET', heir_key(id))
  while heir do
    if heir == '' then
      call('SET', key, job.id, 'PX', job.once_ms)
      return nil
    end
    call('SET', key, heir, 'KEEPTTL')
    id, heir = heir, call('GET', heir_key(heir))
  end
  return id
end

local function name_heir(job, heir)
  if job.merged_keys_ms then
    call('SET', heir_key(job.id), heir, 'PX', job.merged_keys_ms)
  end
end

function pass_keys_on(job, into)
  if job.once then
    call('SET', prefix .. job.once, into.id, 'XX', 'KEEPTTL')
  end
  name_heir(job, into.id)
  local ms = max(job.once_ms or 0, job.merged_keys_ms or 0)
  if ms > (into.merged_keys_ms or 0) then
    into.rules, into.merged_keys_ms = into.rules .. encode(RULE, MERGED_KEYS, 0, ms, 0, ''), ms
  end
end

function free_keys(job)
  if job.once and call('GET', prefix .. job.once) == job.id then
    call('DEL', prefix .. job.once)
  end
  name_heir(job, '')
end
