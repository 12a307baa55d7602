-- Makes a write safe to resend.
--
-- A lane has one call in flight, and numbers its calls. Its receipt is the last number and that
-- call's short reply. The first three arguments are the lane, the number, and the receipt's TTL.

local lane_key, lane_number, lane_ttl

-- Takes the lane's arguments. Returns the reply of this call if it has run before.
function earlier_reply()
  lane_key, lane_number, lane_ttl = prefix .. 'lane:' .. take(), take(), take()
  local receipt = call('GET', lane_key)
  if not receipt then
    return nil
  end
  if sub(receipt, 1, 8) == lane_number then
    return sub(receipt, 9)
  end
  if decode('<I8', receipt) > decode('<I8', lane_number) then
    error({ err = 'STALE the lane has moved past this call' })
  end
end

function with_receipt(reply)
  call('SET', lane_key, lane_number .. reply, 'PX', lane_ttl)
  return reply
end
