-- Schedules. Each has one tick, which is an ordinary job, or else is unplanned until a client that
-- can read its timing says when the next is.
--
-- `schedules` has their definitions, as clients wrote them: a description after its length, a template
-- whose rules have empty keys, and the rules with their keys. So like schedules have one head.
-- `schedule-names` has their order, and `declared` the names of those that come from code.
-- A schedule's state is in `unplanned`, as a version and a POSITION, or else in `planned`, where its
-- tick's time and id follow.

schedules = { DECLARED = 1, LARGE = 2 }

-- When it was stored; the time of the last tick that is over; when that one started, and ended.
local POSITION = '<dddd'

-- Its flags, its digest and its rhythm.
function schedules.describe(definition)
  local flags, digest, rhythm = decode('<Bc16Hc0', definition, 3)
  return flags, digest, rhythm
end

-- The arguments of the functions of `templates`.
function schedules.template(definition)
  local low, high = byte(definition, 1, 2)
  return definition, 3 + low + 256 * high
end

-- With no position, that of a schedule that begins now. Every claim reports that there is such a state.
function schedules.unplanned_state(position)
  if not meta().unplanned then
    meta().unplanned = true
    call('HSET', META, 'unplanned', '1')
  end
  return encode('<dc32', tick(), position or encode(POSITION, now(), 0, 0, 0))
end

function schedules.position(state)
  return sub(state, 9, 40)
end

-- The position once its tick is over, `ran` after it started. One that ends before its time does not count.
function schedules.pass(state, ran)
  local stored, _, at = decode('<dc24d', state, 9)
  return at <= now() and encode(POSITION, stored, at, now() - ran, now()) or schedules.position(state)
end

-- A run of this job has ended, or the job has. If it is its schedule's tick, the next is wanted.
function schedules.advance(job, ran)
  local planned = prefix .. 'planned'
  local state = get(planned, job.schedule)
  if state and sub(state, -16) == job.id then
    set(planned, job.schedule, false)
    set(prefix .. 'unplanned', job.schedule, schedules.unplanned_state(schedules.pass(state, ran)))
  end
end

-- Tells the schedule and the groups of a job that it has ended.
function report_end(job, outcome)
  if job.schedule then
    schedules.advance(job, 0)
  end
  if job.groups then
    groups.leave(job, outcome)
  end
end
