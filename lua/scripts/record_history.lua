-- Adds a worker's runs to the present step of each span of history.
--
-- `history:<span>` is a ring: a hash from a step's number, modulo their count, to that number and
-- its tally. So it never grows, and it expires when no job has run for its whole span.
--
-- In:  the lane; a tally: five sums and two maxima; then for each span, its name, the length of
--      its steps and their count.
-- Out: nothing.

local TALLY, SUMS = '<I8I8I8I8I8I8I8', 5

meta()
local receipt = earlier_reply()
if receipt then
  return receipt
end

local tally = take()
while more_arguments() do
  local key, length, steps = prefix .. 'history:' .. take(), take_number(), take_number()
  local step = math.floor(now() / length)
  local number, figures = encode('<I8', step), { decode(TALLY, tally) }
  local stored = call('HGET', key, step % steps)
  if stored and sub(stored, 1, 8) == number then
    local before = { decode(TALLY, stored, 9) }
    for index = 1, 7 do
      local new, old = figures[index], before[index]
      figures[index] = index <= SUMS and min(new + old, 2 ^ 62) or max(new, old)
    end
  end
  call('HSET', key, step % steps, number .. encode(TALLY, unpack(figures, 1, 7)))
  call('PEXPIRE', key, length * steps / 1000)
end
return with_receipt('')
