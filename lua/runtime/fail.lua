-- Raising errors at a script. The sandbox adds its file and line.
local native = require("native")
local order = require("order")

local fail = {}

function fail.raise(format, ...)
  error(string.format(format, ...), 0)
end

-- The shortest text that reads back as the same value. Lua would stop at 14 digits.
function fail.show(value)
  if type(value) ~= "number" then return tostring(value) end
  for digits = 15, 16 do
    local text = string.format("%." .. digits .. "g", value)
    if tonumber(text) == value then return text end
  end
  return string.format("%.17g", value)
end

-- "nil", "0.5", "'text'", "a mask": never an address, which would differ between ranks.
function fail.describe(value)
  local kind = type(value)
  if kind == "string" then return "'" .. string.sub(value, 1, 60) .. "'" end
  if kind == "userdata" then return "a " .. (getmetatable(value) or "null") end
  if kind == "table" or kind == "function" then return "a " .. kind end
  return fail.show(value)
end

-- ": did you mean 'x'?" for the nearest key of any of the tables, or nil.
function fail.suggest(name, ...)
  local names = {}
  for _, known in ipairs({ ... }) do
    for _, key in ipairs(order.keys(known)) do names[#names + 1] = key end
  end
  local nearest = type(name) == "string" and native.nearest(name, names)
  return nearest and string.format(": did you mean '%s'?", nearest) or nil
end

function fail.unknown(what, name, ...)
  fail.raise("%s %s%s", what, fail.describe(name), fail.suggest(name, ...) or "")
end

return fail
