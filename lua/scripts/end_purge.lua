-- Finishes a bounded number of the groups whose last members a purge took.
--
-- In:  the queue.
-- Out: 1 if more are left, else 0.

meta()
return groups.finish_emptied(take()) and 1 or 0
