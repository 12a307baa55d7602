-- Reads a topic's subscriptions, or replaces them if no topic has changed since they were read.
--
-- In:  the topic; the newest version that the caller has seen; then, to replace them, the version
--      that was read and the new subscriptions.
-- Out: the version of the namespace's topics; their epoch, which is their first version since
--      Redis last lost a change to them; and this topic's subscriptions.

local version, epoch, topic, seen = meta().topics, meta().epoch, take(), take_number()
local went_back, replaces = version < seen, more_arguments() and take_number() == version
if replaces then
  local subscriptions = take()
  set(prefix .. 'topics', topic, subscriptions ~= '' and subscriptions)
end
if replaces or went_back then
  version = max(tick(), max(version, seen) + 1)
  epoch = epoch > 0 and not went_back and epoch or version
  call('HSET', META, 'topics', string.format('%.0f', version), 'epoch', string.format('%.0f', epoch))
  commit()
end
return { version, epoch, call('HGET', prefix .. 'topics', topic) or '' }
