-- Pauses or resumes a queue.
--
-- In:  the lane; the queue; "pause" or "resume".
-- Out: nothing.

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local queue = take()
if take() == 'pause' then
  call('SADD', prefix .. 'paused', queue)
elseif call('SREM', prefix .. 'paused', queue) == 1 then
  wake(queue)
end
return with_receipt('')
