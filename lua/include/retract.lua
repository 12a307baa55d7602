-- Takes a schedule out of the store, with its template and any tick that has not started.

function schedules.retract(it, result_ttl)
  templates.drop(get(prefix .. 'templates', it.name))
  set(prefix .. 'templates', it.name, false)
  set(prefix .. 'schedules', it.name, false)
  call('ZREM', prefix .. 'schedule-names', it.name)
  call('SREM', prefix .. 'declared', it.name)
  call('SREM', prefix .. 'unplanned', it.name)
  local job = load(it.tick)
  if job then
    local state, place = locate(job)
    if state == 'running' then
      schedules.pass(it, 0)
    else
      cancel_waiting(job, state, place, result_ttl)
    end
  end
end
