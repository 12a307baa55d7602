-- Where records are kept: in one hash, a bucket, for each second in which ids were made.
--
-- A queue is worked through in about the order of its ids, so the buckets in use stay in the
-- processor's caches however long it is, and no hash grows so large that resizing it is felt. The
-- second counts modulo 65,536, which bounds what a trickle of jobs spends on keys.

-- A pack and its members have the same one.
function bucket_of(entry)
  return RECORDS .. sub(entry, 3, 4)
end

-- The bucket of the entry at `first`, and the index up to which its neighbours share it.
local function stretch(entries, first, size)
  local second = sub(entries[first], 3, 4)
  for index = first + 1, size do
    if sub(entries[index], 3, 4) ~= second then
      return RECORDS .. second, index - 1
    end
  end
  return RECORDS .. second, size
end

-- These three go straight to Redis, past what has been gathered.

-- `fields` has each entry and then its record. `unpack` fails near 8,000 of them.
function write_records(entries, fields)
  local first, size = 1, #entries
  while first <= size do
    local bucket, last = stretch(entries, first, size - first < 2000 and size or first + 2000)
    call('HSET', bucket, unpack(fields, 2 * first - 1, 2 * last))
    first = last + 1
  end
end

-- Those of the first `size` entries, with `false` for one that has none.
function read_records(entries, size)
  local first, records = 1, nil
  while first <= size do
    local bucket, last = stretch(entries, first, size)
    local found = call('HMGET', bucket, unpack(entries, first, last))
    if records then
      for index = first, last do
        records[index] = found[index - first + 1]
      end
    end
    first, records = last + 1, records or found
  end
  return records
end

-- Mostly they have one bucket, and trying that is quicker than looking at each.
function delete_records(entries)
  local bucket, size = bucket_of(entries[1]), #entries
  if bucket == bucket_of(entries[size]) and call('HDEL', bucket, unpack(entries)) == size then
    return
  end
  local first, last = 1
  while first <= size do
    bucket, last = stretch(entries, first, size)
    call('HDEL', bucket, unpack(entries, first, last))
    first = last + 1
  end
end
