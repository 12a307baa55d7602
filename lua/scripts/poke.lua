-- Ends one worker's blocking wait. It is a script so that it works when Redis is full.
--
-- In:  the key that only this wait blocks on.
-- Out: nothing.

local key = take()
call('ZADD', key, '0', '')
call('PEXPIRE', key, '5000')
