std = "luajit"
max_line_length = 100

-- A method need not use its receiver.
self = false

-- Stubs declare functions for an editor, and have no bodies.
files["lua/stubs"] = { unused = false }
