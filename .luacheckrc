std = "luajit"
max_line_length = 100

-- A method need not use its receiver.
self = false
