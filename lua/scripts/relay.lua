-- Stores the jobs of some outbox rows, and in the same step the receipt that names those rows.
--
-- Each call uses up the turn's token, so neither a resend nor a relay that was overtaken stores a
-- row again.
--
-- In:  the outbox; the turn's token, and its length; the receipt; the TTL of results; the ids of
--      the tracked jobs; then the jobs, as `enqueue.lua` takes them after its lane.
-- Out: the next token, or 0 if the turn is another's. Nil, and nothing is stored, if the topics
--      have changed.

meta()
local key, given, term = prefix .. 'outbox:' .. take(), take(), take_number()
local receipt, result_ttl, tracked_ids = take(), take(), take()
local token, before = unpack(call('HMGET', key, 'token', 'before'))
if before == given then
  return tonumber(token)
elseif tonumber(token) ~= tonumber(given) then
  return 0
end

local merged, refusal = store_jobs(call('HGET', META, 'topics'))
if not merged then
  return refusal
end

-- The writer knows a job only by the id in its row.
local tracked = {}
for at = 1, #tracked_ids, 16 do
  tracked[sub(tracked_ids, at, at + 15)] = true
end
for _, pair in ipairs(merged) do
  local id = sub(pair, 1, 16)
  if tracked[id] then
    forward({ id = id, flags = TRACKED }, sub(pair, 17), result_ttl)
  end
end

token = tick()
call('HSET', key, 'token', token, 'before', given, 'deadline', now() + term, 'receipt', receipt)
commit()
return token
