-- Says more about where one job is than its state does.
--
-- In:  its id.
-- Out: its time of death or its lease's token, or 0; the key of its window, or nil; and if it is
--      held, its gate's key and permits, how many are ahead in line, and the holder's id or nil.

meta()
local job = find(take())
if not job then
  return { 0, false, false }
end
local state, place = locate(job)
local mark, held = 0, false
if state == 'dead' then
  mark = tonumber(call('ZSCORE', prefix .. 'dead:' .. job.queue, job.id))
elseif state == 'running' then
  mark = decode('<I8', place)
elseif state == 'held' then
  local gate = job.gates[place]
  local ahead = call('ZRANK', line_key(gate), line_member(job, place)) or 0
  local holder, size = holder_and_size(gate)
  held = { gate.key, size, ahead, holder }
end
return { mark, job.window and job.slot or false, held }
