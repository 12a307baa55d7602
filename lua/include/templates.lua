-- Jobs that are kept for later: a group's callbacks, and what a schedule's ticks are copies of.
--
-- A template is the two arguments of `read_job`. Its body is empty if it is large, and so in a key.

templates = { open = cmsgpack.unpack }

function templates.take()
  local head, body = take(), take()
  if body == '' then
    call('PERSIST', body_key(sub(head, 1, 16)))
  end
  return cmsgpack.pack(head, body)
end

function templates.drop(template)
  local head, body = templates.open(template)
  if body == '' then
    call('UNLINK', body_key(sub(head, 1, 16)))
  end
end
