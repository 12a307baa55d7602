-- Takes from a schedule its course, its large body and any tick that has not started.

-- Returns the course, unless that was lost. `lease_of` is for `locate`.
function schedules.retract(name, definition, result_ttl, lease_of)
  templates.drop(schedules.template(definition))
  local planned = get(prefix .. 'planned', name)
  local course = planned and schedules.course_of(planned) or get(prefix .. 'unplanned', name)
  set(prefix .. (planned and 'planned' or 'unplanned'), name, false)
  local job = planned and load(sub(planned, 1, 16))
  if job then
    local state, place = locate(job, lease_of)
    if state == 'running' then
      return schedules.pass(planned, job.id, 0)
    end
    cancel_waiting(job, state, place, result_ttl)
  end
  return course
end
