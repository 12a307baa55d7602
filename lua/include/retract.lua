-- Takes from a schedule its state, its large body and any tick that has not started.

-- Returns its position, unless that was lost. `lease_of` is for `locate`.
function schedules.retract(name, definition, result_ttl, lease_of)
  templates.drop(schedules.template(definition))
  local planned = get(prefix .. 'planned', name)
  local state = planned or get(prefix .. 'unplanned', name)
  set(prefix .. (planned and 'planned' or 'unplanned'), name, false)
  local job = planned and load(sub(planned, -16))
  if job then
    local stage, place = locate(job, lease_of)
    if stage == 'running' then
      return schedules.pass(state, 0)
    end
    cancel_waiting(job, stage, place, result_ttl)
  end
  return state and schedules.position(state)
end
