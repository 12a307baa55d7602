-- Adds members to a group. The call that makes the group and the one that seals it do more.
--
-- In:  the lane; the group's id; "open", its name and the TTL of its end, or else "add"; a count,
--      and for that many callbacks "success" or "finish", or else -1 if the group is not sealed
--      by this call; what `bodies_are_staged` reads; the callbacks' templates; then any number of
--      members, as `read_job` reads them.
-- Out: "F" if the group has finished or is unknown, or "C" if it was cancelled, and nothing is
--      stored. Else "S", then for each member that was not stored under its own id: that id, and
--      the id of the job that it duplicates.

-- A group whose maker died before sealing it disappears after a day.
local ABANDONED_MS = 24 * 3600 * 1000

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local id = take()
local group = take() == 'open' and {
  id = id, key = groups.key(id), name = take(), ttl = take_number(), phase = groups.FILLING, stopped = 0,
  created = now(), total = 0, succeeded = 0, failed = 0, cancelled = 0,
} or groups.load(id)
local callback_count, callbacks = take_number(), {}
for index = 1, callback_count do
  callbacks[2 * index - 1], callbacks[2 * index] = take(), ''
end
if not bodies_are_staged() then
  return redis.error_reply('OOM a large body was refused')
elseif not group or (group.stopped == 1 and group.phase == groups.SEALED) then
  return with_receipt(group and 'C' or 'F')
end
for index = 1, callback_count do
  callbacks[2 * index] = templates.take()
end

local heads, bodies, ids, members_key = {}, {}, {}, groups.members_key(id)
while more_arguments() do
  local index = #ids + 1
  heads[index], bodies[index] = take(), take()
  ids[index] = sub(heads[index], 1, 16)
end
group.total = group.total + #ids
if group.stopped == 1 then
  -- An early member has cancelled it, and its maker must still get to seal it.
  group.cancelled, heads, ids = group.cancelled + #ids, {}, {}
end
call_with('SADD', members_key, ids)
groups.save(group)

local duplicates = {}
for index, head in ipairs(heads) do
  local duplicate = store_job(head, bodies[index])
  duplicates[#duplicates + 1] = duplicate
  -- A merge hands its membership over. An idempotency key leaves it with nothing to wait for.
  if duplicate and call('SREM', members_key, ids[index]) == 1 then
    groups.count(id, -1)
  end
end

group = groups.load(id)
if callback_count >= 0 then
  group.phase = groups.SEALED
  set(group.key, 'callbacks', cmsgpack.pack(callbacks))
  call('PERSIST', group.key)
  call('PERSIST', members_key)
  call('ZADD', prefix .. 'groups', '0', id)
end
groups.save_or_finish(group)
commit()
if group.phase == groups.FILLING then
  call('PEXPIRE', group.key, ABANDONED_MS)
  call('PEXPIRE', members_key, ABANDONED_MS)
end
return with_receipt('S' .. concat(duplicates))
