-- Describes the server that has this partition, which on a Cluster a plain INFO might not.
--
-- Out: the reply of INFO.

return call('INFO', 'server', 'memory', 'persistence')
