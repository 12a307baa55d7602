-- Leases: one for each claim and queue, not for each job.
--
-- A lease is named by its handle: its token, whether a worker keeps it, and its queue.
-- `leases:<queue>` maps it to its entries, `deadlines` to its deadline, and `cancelled` to the
-- ids of those of its jobs that someone has cancelled.

function queue_of(handle)
  return sub(handle, 10)
end

function is_kept(handle)
  return byte(handle, 9) == 1
end

-- In one call, which is several times as quick as a loop. A lease is too short to fill the stack.
function entries_in(text)
  local entries = { decode(string.rep('c16', #text / 16), text) }
  entries[#entries] = nil
  return entries
end

function contains(text, entry)
  return entry and text ~= '' and string.find(text, entry, 1, true) ~= nil
end

function holds(entries, id)
  return contains(entries, id) or contains(entries, pack_of(id))
end

function end_lease(handle)
  call('HDEL', keys_of[queue_of(handle)].leases, handle)
  call('ZREM', DEADLINES, handle)
  call('HDEL', CANCELLED_RUNS, handle)
end

-- Notes that a worker was heard from. A silence of half a lease from all of them is an outage, and
-- until a renewal period after it only leases that had expired before the previous one are
-- recovered. Returns the deadline up to which kept leases are recovered, and when that changes.
function hear(lease)
  local m = meta()
  if now() - m.heard > lease / 2 then
    m.forgiven, m.resumed = m.resumed, now()
  end
  m.heard, m.changed = now(), true
  local grace_ends = m.resumed + max(lease / 3, 500000)
  return now() < grace_ends and m.forgiven or now(), grace_ends
end
