-- For the assembled library, which declares the names that the files share.
std = 'lua51'
read_globals = { 'redis', 'struct', 'cmsgpack' }
max_line_length = 120
