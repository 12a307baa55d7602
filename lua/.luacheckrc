-- For the assembled library, since the files share their locals.
std = 'lua51'
read_globals = { 'redis', 'struct', 'cmsgpack' }
max_line_length = 120
