-- Reads a topic's subscriptions, or replaces them if no topic has changed since they were read.
--
-- In:  the topic; then, to replace them, the version that was read and the new subscriptions.
-- Out: the version of the namespace's topics, and this one's subscriptions.

local version, topic = meta().topics, take()
if more_arguments() and take_number() == version then
  local subscriptions = take()
  set(prefix .. 'topics', topic, subscriptions ~= '' and subscriptions)
  version = tick()
  call('HSET', META, 'topics', string.format('%.0f', version))
  commit()
end
return { version, call('HGET', prefix .. 'topics', topic) or '' }
