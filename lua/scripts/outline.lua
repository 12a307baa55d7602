-- Names what the namespace holds.
--
-- Out: the queues that have ready jobs; those that have scheduled ones; each topic, followed by its
--      subscriptions.

meta()
local scheduled = {}
for _, queue in ipairs(call('ZRANGE', prefix .. 'due', 0, -1)) do
  scheduled[#scheduled + 1] = queue ~= SPENT_DUE and queue or nil
end
return {
  call('SMEMBERS', prefix .. 'active'),
  scheduled,
  call('HGETALL', prefix .. 'topics'),
}
