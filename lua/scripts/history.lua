-- Reads one span of history, which `record_history.lua` describes.
--
-- In:  the span's name.
-- Out: the time, and its steps in any order, each a number and a tally.

meta()
return { now(), concat(call('HVALS', prefix .. 'history:' .. take())) }
