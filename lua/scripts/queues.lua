-- Names the queues that have a job or are paused.
--
-- Out: the names, some of them more than once.

-- Past this many leases, their workers' own word on their queues has to do.
local MOST_LEASES = 2048

meta()
local names = call('SUNION', prefix .. 'active', prefix .. 'paused', prefix .. 'queues:dead', prefix .. 'queues:held')
for _, queue in ipairs(call('ZRANGE', prefix .. 'due', '0', '-1')) do
  names[#names + 1] = queue ~= SPENT_DUE and queue or nil
end
local seen = {}
for _, handle in ipairs(call('ZRANGE', DEADLINES, '0', MOST_LEASES)) do
  local queue = queue_of(handle)
  if not seen[queue] then
    names[#names + 1], seen[queue] = queue, true
  end
end
return names
