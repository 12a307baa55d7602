-- Extends leases. It works on an expired one too, until that is really recovered.
--
-- In:  the client's lease; the new term; handles.
-- Out: for each handle, the ids of its cancelled jobs, or nil if the lease is gone.

hear(take_number())
local deadline, replies = now() + take_number(), {}
while more_arguments() do
  local handle = take()
  local alive = call('ZSCORE', DEADLINES, handle)
  if alive then
    call('ZADD', DEADLINES, deadline, handle)
  end
  replies[#replies + 1] = alive and (call('HGET', CANCELLED_RUNS, handle) or '')
end
save_meta()
return replies
