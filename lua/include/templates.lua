-- Jobs that are kept for later: a group's callbacks, and what a schedule's ticks are copies of.
--
-- A template is the two arguments of `read_job`. Its body is empty if it is large, and so in a key.
-- `at` is where it starts in its string, if not at the first byte.

local TEMPLATE = '<I4c0I4c0'

templates = {}

-- Returns its head, its body, and where it ends.
function templates.open(template, at)
  return decode(TEMPLATE, template, at)
end

local function call_on_large_body(command, head, body)
  if body == '' then
    call(command, body_key(sub(head, 1, 16)))
  end
end

function templates.keep(template, at)
  call_on_large_body('PERSIST', templates.open(template, at))
end

function templates.drop(template, at)
  call_on_large_body('UNLINK', templates.open(template, at))
end

function templates.take()
  local head, body = take(), take()
  call_on_large_body('PERSIST', head, body)
  return encode(TEMPLATE, #head, head, #body, body)
end
