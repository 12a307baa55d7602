-- Stores a schedule. If it was there with the same rhythm, it goes on from where it was.
--
-- In:  the lane; the TTL of results; its name; "declared" or "stored"; its digest, its rhythm and
--      the rest of its description, which are opaque; its start, or nothing for now; what
--      `bodies_are_staged` reads; a template.
-- Out: "stored", "unchanged", or "declared" if code declares that name and this call does not.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local result_ttl, name, declared = take(), take(), take() == 'declared'
local digest, rhythm, about, start = take(), take(), take(), take_number()
if not bodies_are_staged() then
  return redis.error_reply('OOM a large body was refused')
end
if not declared and call('SISMEMBER', prefix .. 'declared', name) == 1 then
  return with_receipt('declared')
end

local it = schedules.load(name)
if it and it.digest == digest and (it.tick == schedules.NO_TICK or get(RECORDS, it.tick)) then
  return with_receipt('unchanged')
elseif it then
  schedules.retract(it, result_ttl)
elseif declared then
  it = schedules.decode(name, call('GETDEL', prefix .. 'retired:' .. name))
end
if not it or it.rhythm ~= rhythm then
  it = { name = name, origin = start or now(), after = start and start - 1 or now(), started = 0, ended = 0, at = 0 }
end
it.digest, it.rhythm, it.about = digest, rhythm, about

set(prefix .. 'templates', name, templates.take())
call('ZADD', prefix .. 'schedule-names', '0', name)
if declared then
  call('SADD', prefix .. 'declared', name)
end
if not meta().unplanned then
  hint('a tick is wanted')
end
schedules.save_unplanned(it)
commit()
return with_receipt('stored')
