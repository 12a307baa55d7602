-- Leases jobs from several queues, an even share from each.

function read_want()
  local want = {
    room = take_number(), run = take_number(), bytes = take_number(), term = take_number(), kept = take_number(),
  }
  want.names, want.rooms, want.accepted = {}, {}, {}
  for index = 1, take_number() do
    want.names[index], want.rooms[index] = take(), take_number()
    -- A negative count accepts every parked name.
    local names = take_number()
    want.accepted[index] = names < 0 or {}
    for _ = 1, names do
      want.accepted[index][take()] = true
    end
  end
  return want
end

local function grant(claim, handle, entries, records, want)
  call('ZADD', DEADLINES, now() + want.term, handle)
  local reply = claim.reply
  local size = #reply
  reply[size + 1], reply[size + 2], reply[size + 3] = handle, entries, records
  claim.handles[#claim.handles + 1] = handle
end

local function claim_queue(claim, want, index, share)
  local queue, accepted = want.names[index], want.accepted[index]
  local haul = {
    entries = {}, records = {}, room = share, bytes = want.bytes, rounds = 16, missing = 0,
  }
  local left = pop(queue, haul, function(name)
    if accepted == true or accepted[name] then
      return true
    end
    claim.parked = claim.parked or {}
    table.insert(claim.parked, { queue, name })
  end)
  if left then
    claim.more = true
    wake(queue)
  end
  if haul.entries[1] then
    local handle, entries = encode('<I8B', tick(), want.kept) .. queue, concat(haul.entries)
    call('HSET', keys_of[queue].leases, handle, entries)
    grant(claim, handle, entries, haul.records, want)
    made_room()
  end
  want.room, want.bytes = want.room - (share - haul.room), haul.bytes
  claim.missing = claim.missing + haul.missing
end

function claim_queues(claim, want)
  local open = {}
  local actives = want.names[2] and call('SMISMEMBER', prefix .. 'active', unpack(want.names)) or { 1 }
  local paused = call('SMISMEMBER', prefix .. 'paused', unpack(want.names))
  for index, active in ipairs(actives) do
    if active == 1 and paused[index] == 0 then
      open[#open + 1] = index
    end
  end
  -- Smaller shares would split every pack, and each costs a lease. The worker rotates its queues,
  -- which evens it out.
  local least = max(want.room >= LARGEST_PACK and LARGEST_PACK or 0, want.run)
  for served, index in ipairs(open) do
    local share = max(ceil(want.room / (#open - served + 1)), least)
    -- What is left of the room is not worth splitting a pack of every other queue for.
    if claim.handles[1] and want.room < min(least, LARGEST_PACK) then
      claim.more = true
      wake(want.names[index])
    else
      claim_queue(claim, want, index, min(share, want.room, want.rooms[index]))
    end
  end
end

-- The reply to a claim was lost: hands out its leases again, if they have not been recovered.
function claim_again(claim, handles, want)
  for _, handle in ipairs(handles) do
    local entries = call('HGET', keys_of[queue_of(handle)].leases, handle)
    if entries then
      grant(claim, handle, entries, read_records(entries_in(entries), #entries / 16), want)
    end
  end
  claim.more = true
end
