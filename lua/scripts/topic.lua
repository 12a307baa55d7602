-- Reads a topic's subscriptions, or replaces them if no topic has changed since they were read.
--
-- In:  the topic; then, to replace them, the version that was read and the new subscriptions.
-- Out: the version of the namespace's topics; their epoch, which is the first version they had;
--      and this topic's subscriptions.

local version, epoch, topic = meta().topics, meta().epoch, take()
if more_arguments() and take_number() == version then
  local subscriptions = take()
  set(prefix .. 'topics', topic, subscriptions ~= '' and subscriptions)
  version = tick()
  epoch = epoch > 0 and epoch or version
  call('HSET', META, 'topics', string.format('%.0f', version), 'epoch', string.format('%.0f', epoch))
  commit()
end
return { version, epoch, call('HGET', prefix .. 'topics', topic) or '' }
