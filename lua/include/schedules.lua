-- Schedules. Each has one tick, which is an ordinary job, or else is unplanned until a client that
-- can read its timing says when the next is.
--
-- `schedules` has their definitions, as clients wrote them: a description after its length, a template
-- whose rules have empty keys, and the rules with their keys. So like schedules have one head.
-- `schedule-names` has their order, and `declared` the names of those that come from code.
--
-- A schedule's course is all that planning reads: a version; when it was stored; the time of the last
-- tick that is over; when that one started, and ended; and its pace, which is a byte for missed ticks
-- and then its rhythm. It is in `unplanned`, or else in `planned` after the id and time of its tick.

schedules = { DECLARED = 1, LARGE = 2 }

local COURSE = '<dddddc0'
local PACE_AT, TICK_BYTES = 41, 24

-- A description starts with flags, the pace and a digest.
function schedules.describe(definition)
  return decode('<BHc0c16', definition, 3)
end

-- The arguments of the functions of `templates`.
function schedules.template(definition)
  local low, high = byte(definition, 1, 2)
  return definition, 3 + low + 256 * high
end

-- Every claim reports that there is a schedule without a tick.
local function unplanned_course(stored, after, started, ended, pace)
  local m = meta()
  if not m.unplanned then
    m.unplanned = true
    call('HSET', META, 'unplanned', '1')
  end
  return encode(COURSE, tick(), stored, after, started, ended, pace)
end

-- A course that goes on from `old`, if there is one with the same rhythm, and else begins now.
function schedules.set_out(pace, old)
  if old and sub(old, PACE_AT + 1) == sub(pace, 2) then
    local stored, after, started, ended = decode('<dddd', old, 9)
    return unplanned_course(stored, after, started, ended, pace)
  end
  return unplanned_course(now(), 0, 0, 0, pace)
end

function schedules.course_of(planned)
  return sub(planned, TICK_BYTES + 1)
end

-- The course once its tick is over, `ran` after it started, or false if its tick is not `id`. One that
-- ends before its time does not count.
function schedules.pass(planned, id, ran)
  local own, at, _, stored, after, started, ended, pace_at = decode('<c16dddddd', planned)
  local time = now()
  if at <= time then
    after, started, ended = at, time - ran, time
  end
  return own == id and unplanned_course(stored, after, started, ended, sub(planned, pace_at))
end

-- A run of this job has ended, or the job has. If it is its schedule's tick, the next is wanted.
function schedules.advance(job, ran)
  local key, name = prefix .. 'planned', job.schedule
  local planned = get(key, name)
  local course = planned and schedules.pass(planned, job.id, ran)
  if course then
    set(key, name, false)
    set(prefix .. 'unplanned', name, course)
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
