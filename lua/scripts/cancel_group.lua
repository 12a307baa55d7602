-- Closes a group to new members, and cancels a bounded number of those that it has.
--
-- In:  the lane; the TTL of results; the group's id; a cursor, which is 0 at first.
-- Out: the next cursor, which is 0 at last; or nothing if the group has finished or is unknown.

local STEP = 128

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, group, cursor = take(), groups.load(take()), take()
if not group then
  return with_receipt('')
end
group.stopped = 1
groups.save(group)

local any_running, lease_of = false, lease_index()
local scanned = call('SSCAN', groups.members_key(group.id), cursor, 'COUNT', STEP)
for _, id in ipairs(scanned[2]) do
  local job = load(id)
  if job then
    local state, place = locate(job, lease_of)
    if state == 'running' then
      cancel_running(job, place)
      any_running = true
    elseif state ~= 'dead' then
      cancel_waiting(job, state, place, result_ttl)
    end
    if job.gates[1] then
      -- Its permits may have moved other members, which `locate` must find in their new places.
      flush()
    end
  else
    -- Something else deleted its record, and the group would wait for it for ever.
    groups.leave({ id = id, groups = { group.id } }, 'cancelled')
  end
end
if any_running then
  hint('a run cancelled.')
end
commit()
return with_receipt(scanned[1])
