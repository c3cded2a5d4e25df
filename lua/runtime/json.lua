-- Lua values as JSON. lua-cjson's encoder rounds numbers to 14 digits, refuses a table with gaps
-- between its keys, and orders keys differently in each process. So it only quotes the strings.
local fail = require("fail")
local order = require("order")
local quote = require("cjson").encode

local MAX_DEPTH = 100

local json = {}

local function number_text(number)
  local whole = number % 1 == 0 and math.abs(number) < 2 ^ 63
  return whole and string.format("%.0f", number) or fail.show(number)
end

local function is_list(keys)
  for i, key in ipairs(keys) do
    if key ~= i then return false end
  end
  return #keys > 0
end

local function refuse(what)
  fail.raise("log() needs a number, a string, a boolean or a table of those, not %s", what)
end

local function encode(value, depth)
  local kind = type(value)
  if kind == "nil" then return "null" end
  if kind == "boolean" then return tostring(value) end
  if kind == "string" then return quote(value) end
  if kind == "number" then return math.abs(value) < math.huge and number_text(value) or "null" end
  if kind ~= "table" then refuse(fail.describe(value)) end
  if depth > MAX_DEPTH then
    refuse("a table that holds itself or is nested over " .. MAX_DEPTH .. " deep")
  end

  local keys, parts = order.keys(value), {}
  for i, key in ipairs(keys) do parts[i] = encode(rawget(value, key), depth + 1) end
  if is_list(keys) then return "[" .. table.concat(parts, ",") .. "]" end

  for i, key in ipairs(keys) do
    local name = type(key) == "number" and number_text(key) or tostring(key)
    if name ~= key and rawget(value, name) ~= nil then
      refuse(string.format("a table with both %s and '%s' as keys", name, name))
    end
    parts[i] = quote(name) .. ":" .. parts[i]
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

-- A table with the keys 1 to n is a list, and any other an object. Numbers read back exactly, and
-- are null if they are not finite.
function json.encode(value) return encode(value, 1) end

return json
