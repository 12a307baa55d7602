-- Stores the next tick of each of some schedules, unless it has changed since it was read. That
-- makes one tick of any number of clients' plans, and of a resend.
--
-- In:  a count; that many names of schedules; and for each a TICK: the schedule's version, the
--      tick's time, how long after that it may start or 0, and its id.
-- Out: 1 if schedules without a tick are left, else 0.

local TICK = '<dddc16'
local UNPLANNED = prefix .. 'unplanned'

meta()
local names, planned = {}, {}
for index = 1, take_number() do
  names[index] = take()
end
local states = call_with('HMGET', prefix .. 'schedules', names)
local jobs = call_with('HMGET', prefix .. 'templates', names)
for index, name in ipairs(names) do
  local version, at, grace, id = decode(TICK, take())
  local it = schedules.decode(name, states[index])
  if it and it.version == version then
    local job = read_job(templates.open(jobs[index]))
    if has(job.flags, LARGE) then
      call('COPY', body_key(job.id), body_key(id))
    end
    job.id, job.enqueued, job.due = id, at, at
    if grace > 0 then
      job.rules = job.rules .. encode(RULE, TICK_OF, 0, grace, #name, name)
    end
    it.tick, it.at = id, at
    schedules.save(it)
    planned[#planned + 1] = name
    save(job)
    enter(job)
  end
end
call_with('SREM', UNPLANNED, planned)
local left = call('EXISTS', UNPLANNED)
if left == 0 then
  call('HDEL', META, 'unplanned')
end
commit()
return left
