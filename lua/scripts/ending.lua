-- Says whether a job is still there, without looking for where.
--
-- In:  its id.
-- Out: "dead", "live" or "gone".

meta()
local id = take()
local job, pack = not is_pack(id) and load(id), pack_of(id)
if job then
  return call('ZSCORE', prefix .. 'dead:' .. job.queue, id) and 'dead' or 'live'
end
return pack and call('HEXISTS', bucket_of(pack), pack) == 1 and 'live' or 'gone'
