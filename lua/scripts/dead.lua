-- Reads a page of dead letters, newest first.
--
-- In:  the queue; the cursor, as a bound on scores; the most jobs; the most bytes.
-- Out: the next page's cursor or nil, and the jobs, as { id, record, time of death }.

meta()
local queue, cursor, limit, bytes = take(), take(), take_number(), take_number()
local dead = call('ZRANGE', prefix .. 'dead:' .. queue, cursor, '-inf', 'BYSCORE', 'REV',
  'LIMIT', 0, limit + 1, 'WITHSCORES')
local page = {}
for index = 1, #dead, 2 do
  if index > 2 * limit or bytes <= 0 then
    return { tonumber(dead[index - 1]), page }
  end
  local id = dead[index]
  local record = call('HGET', bucket_of(id), id)
  if record then
    page[#page + 1] = { id, record, tonumber(dead[index + 1]) }
    bytes = bytes - #record - call('STRLEN', body_key(id))
  end
end
return { false, page }
