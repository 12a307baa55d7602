-- Lists the live workers.
--
-- Out: each one's description.

meta()
local descriptions = {}
for _, worker in ipairs(call('ZRANGE', prefix .. 'alive', now(), '+inf', 'BYSCORE')) do
  descriptions[#descriptions + 1] = call('HGET', prefix .. 'workers', worker) or nil
end
return descriptions
