-- Sends an event to every worker that listens. It is a script so that a resend sends nothing.
--
-- In:  the lane; the channel; the event's body.
-- Out: nothing.

local receipt = earlier_reply()
if not receipt then
  call('PUBLISH', take(), take())
end
return receipt or with_receipt('')
