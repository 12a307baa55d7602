-- Schedules. Each has one tick, which is an ordinary job, or else is in `unplanned` until a client
-- that can read its timing says when the next is.
--
-- `schedules` has their states, `templates` their jobs, `schedule-names` their order, and
-- `declared` the names of those that come from code.

schedules = { NO_TICK = string.rep('\0', 16) }

local STATE = '<ddddddc16c16Hc0Hc0'

function schedules.decode(name, state)
  if not state then
    return nil
  end
  local version, origin, after, started, ended, at, job, digest, rhythm, about = decode(STATE, state)
  return {
    name = name, version = version, origin = origin, after = after, started = started, ended = ended,
    at = at, tick = job, digest = digest, rhythm = rhythm, about = about,
  }
end

function schedules.encode(it)
  return encode(STATE, it.version, it.origin, it.after, it.started, it.ended, it.at, it.tick, it.digest,
    #it.rhythm, it.rhythm, #it.about, it.about)
end

function schedules.load(name)
  return schedules.decode(name, get(prefix .. 'schedules', name))
end

function schedules.save(it)
  it.version = tick()
  set(prefix .. 'schedules', it.name, schedules.encode(it))
end

-- Saves it without a tick. Every claim reports that there is such a schedule.
function schedules.save_unplanned(it)
  it.tick = schedules.NO_TICK
  schedules.save(it)
  local unplanned = batch('SADD', prefix .. 'unplanned')
  unplanned[#unplanned + 1] = it.name
  if not meta().unplanned then
    meta().unplanned = true
    call('HSET', META, 'unplanned', '1')
  end
end

-- Notes that its tick is over, `ran` after it started. One that ends before its time does not count.
function schedules.pass(it, ran)
  if it.at <= now() then
    it.after, it.started, it.ended = it.at, now() - ran, now()
  end
end

-- A run of this job has ended, or the job has. If it is its schedule's tick, the next is wanted.
function schedules.advance(job, ran)
  local it = schedules.load(job.schedule)
  if it and it.tick == job.id then
    schedules.pass(it, ran)
    schedules.save_unplanned(it)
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
