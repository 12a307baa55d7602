-- Begins or ends a relay's turn at an outbox.
--
-- A turn is a token, which `relay.lua` checks. Its deadline only says when another relay may begin.
-- The receipt names the rows that were relayed last, and stays until they are known to be deleted.
--
-- In:  the outbox; then "begin" and the turn's length, or "end" and its token.
-- Out: "begin": the token and the receipt, or nil while another relay has the turn. "end": nil.

meta()
local key, verb, value = prefix .. 'outbox:' .. take(), take(), take_number()
local token, deadline, receipt = unpack(call('HMGET', key, 'token', 'deadline', 'receipt'))

if verb == 'end' then
  if tonumber(token) == value then
    call('DEL', key)
  end
elseif not deadline or tonumber(deadline) <= now() then
  token = tick()
  call('HSET', key, 'token', token, 'before', '', 'deadline', now() + value)
  commit()
  return { token, receipt or '' }
end
return nil
