-- Reads one job.
--
-- In:  its id.
-- Out: its state and its record, or nil.

meta()
local job = find(take())
if not job then
  return nil
end
local state = locate(job)
if state == 'scheduled' and job.due <= now() then
  state = 'ready'
end
return { state, get(bucket_of(job.id), job.id) }
