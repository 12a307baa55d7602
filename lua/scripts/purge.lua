-- Cancels a bounded number of a queue's waiting jobs.
--
-- In:  the lane; the TTL of results; the queue.
-- Out: how many were cancelled, and whether any may be left.

local STEP = 128

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, queue = take(), take()
local purged = 0

local function drop(id, withdraw)
  local job = load(id, queue)
  if job then
    job.is_purged = true
    cancel(job, withdraw(job), result_ttl)
    purged = purged + 1
  end
  return job
end

-- Held jobs go first, or cancelling the others would keep admitting them.
local function purge_held()
  local ids = call('HRANDFIELD', keys_of[queue].held, STEP)
  for _, id in ipairs(ids) do
    local gate = tonumber(get(keys_of[queue].held, id))
    if gate and not drop(id, function(job) return leave_line(job, gate) end) then
      set(keys_of[queue].held, id, false)
    end
  end
  return ids[1]
end

local function purge_scheduled()
  local key = keys_of[queue].scheduled
  local due = call('ZRANGE', key, 0, STEP - 1)
  for _, member in ipairs(due) do
    call('ZREM', key, member)
    drop(sub(member, 1, 16), unschedule)
  end
  return due[1]
end

local function purge_ready()
  local haul = { entries = {}, records = {}, room = STEP, bytes = 2 ^ 21, rounds = 16, missing = 0 }
  local left = pop(queue, haul, function() return true end)
  for _, entry in ipairs(haul.entries) do
    for _, id in ipairs(is_pack(entry) and split(entry) or { entry }) do
      drop(id, function(job) return #job.gates end)
    end
  end
  return left
end

local left = purge_held() or purge_scheduled() or purge_ready()
groups.note_purge_step(queue)
made_room()
commit()
if not left then
  -- No worker may ever come to take it, as after `unsubscribe`.
  call('DEL', keys_of[queue].wake)
end
return with_receipt(encode('<I4B', purged, left and 1 or 0))
