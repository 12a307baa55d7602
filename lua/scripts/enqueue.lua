-- Stores jobs, in order.
--
-- In:  the lane; if there are events among the jobs, the version of the topics that they rest on;
--      a count, and the ids of that many jobs with large bodies; then any number of
--        "run", a RUN, and its pairs of an entry and a record: plain jobs, which need no decision;
--        a head and a body, for `read_job`: any other job;
--        an id, rules and a body: a job that differs from the last only in these, see `rekey`.
--      Records lack their stamp (the format and the time). Large bodies are already in their
--      keys, with a TTL.
-- Out: for each job that was not stored under its own id: that id, and the id of the job that
--      it duplicates, or zeros if its queue was full. Nil, and nothing is stored, if the topics
--      have changed.

local fields = call('HMGET', META, 'format', 'topics')
check_format(fields[1])
local receipt = earlier_reply()
if receipt then
  return receipt
end

local refused, refusal = store_jobs(fields[2])
if not refused then
  return refusal
end
commit()
return with_receipt(concat(refused))
