-- Stores the next tick of each of some schedules, unless it has changed since it was read. That
-- makes one tick of any number of clients' plans, and of a resend.
--
-- In:  a count; that many names of schedules; and for each a TICK: the schedule's version, the
--      tick's time, how long after that it may start or 0, and its id.
-- Out: 1 if schedules without a tick are left, else 0.

local TICK = '<dddc16'
local UNPLANNED = prefix .. 'unplanned'

meta()
local names, done, planned, jobs = {}, {}, {}, {}
for index = 1, take_number() do
  names[index] = take()
end
local courses = call_with('HMGET', UNPLANNED, names)
local definitions = call_with('HMGET', prefix .. 'schedules', names)
for index = 1, #names do
  local name, course = names[index], courses[index]
  local version, at, grace, id = decode(TICK, take())
  if course and decode('<d', course) == version then
    local head, body, rules_at = templates.open(schedules.template(definitions[index]))
    local job, rules = jobs[head] or read_job(head, body), sub(definitions[index], rules_at)
    jobs[head], job.id, job.enqueued, job.due, job.record = job, id, at, at, body
    job.rules = grace > 0 and rules .. encode(RULE, TICK_OF, 0, grace, #name, name) or rules
    rekey(job, rules, 1)
    if body == '' then
      call('COPY', body_key(sub(head, 1, 16)), body_key(id))
    end
    save(job)
    enter(job)
    local size = #done + 1
    done[size], planned[2 * size - 1], planned[2 * size] = name, name, encode('<c16dc0', id, at, course)
  end
end
call_with('HSET', prefix .. 'planned', planned)
call_with('HDEL', UNPLANNED, done)
local left = call('EXISTS', UNPLANNED)
if left == 0 then
  call('HDEL', META, 'unplanned')
end
commit()
return left
