-- Names what the namespace holds.
--
-- Out: the queues that have ready jobs; those that have scheduled ones; each topic, followed by its
--      subscriptions.

meta()
return {
  call('SMEMBERS', prefix .. 'active'),
  call('ZRANGE', prefix .. 'due', 0, -1),
  call('HGETALL', prefix .. 'topics'),
}
