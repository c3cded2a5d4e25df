-- ctx.state as bytes, exactly. Checkpoints hold these bytes, so the encoding may only grow.
--
--   "f", "t"                 false, true
--   "n" float64              a number
--   "s" uint32 bytes         a string
--   "{" uint32 (key value)*  a table, with its keys in their fixed order
--   "r" uint32               the nth table so far, from 1, once more
--   "v" uint32               the nth column or mask of the list that goes with the bytes
local fail = require("fail")
local ffi = require("ffi")
local order = require("order")

local MAX_DEPTH = 100
local NAN = "\0\0\0\0\0\0\248\127"

local cell = ffi.new("union { double number; uint32_t words[2]; }")

local state = {}

local function count_bytes(count)
  cell.words[0] = count
  return ffi.string(cell, 4)
end

local function number_bytes(number)
  cell.number = number
  return number == number and ffi.string(cell, 8) or NAN
end

function state.encode(root)
  local parts, values, indices, tables, path = {}, {}, {}, 0, {}

  local function refuse(what)
    local name = "ctx.state"
    for i = 1, math.min(#path, 8) do
      local key = path[i]
      name = name .. (type(key) == "string" and "." .. key or "[" .. tostring(key) .. "]")
    end
    fail.raise("%s is %s, which cannot last: the state holds numbers, strings, booleans, columns, "
      .. "masks and plain tables", name, what)
  end

  local function put(value)
    local kind = type(value)
    if kind == "boolean" then
      parts[#parts + 1] = value and "t" or "f"
    elseif kind == "number" then
      parts[#parts + 1] = "n" .. number_bytes(value)
    elseif kind == "string" then
      parts[#parts + 1] = "s" .. count_bytes(#value) .. value
    elseif kind == "userdata" and getmetatable(value) ~= "plan" then
      if not indices[value] then
        values[#values + 1] = value
        indices[value] = #values
      end
      parts[#parts + 1] = "v" .. count_bytes(indices[value])
    elseif kind ~= "table" then
      refuse(fail.describe(value))
    elseif indices[value] then
      parts[#parts + 1] = "r" .. count_bytes(indices[value])
    else
      if debug.getmetatable(value) then refuse("a table with a metatable") end
      if #path == MAX_DEPTH then refuse("nested over " .. MAX_DEPTH .. " deep") end
      tables = tables + 1
      indices[value] = tables
      local keys = order.keys(value)
      parts[#parts + 1] = "{" .. count_bytes(#keys)
      for _, key in ipairs(keys) do
        path[#path + 1] = key
        put(key)
        put(value[key])
        path[#path] = nil
      end
    end
  end

  if type(root) ~= "table" then
    fail.raise("ctx.state must be a table, not %s", fail.describe(root))
  end
  put(root)
  return table.concat(parts), values
end

function state.decode(bytes, values)
  local at, tables = 1, {}

  local function check(condition)
    return condition or fail.raise("the saved state is damaged at byte %d", at)
  end

  local function take(size)
    check(at + size - 1 <= #bytes)
    at = at + size
    return string.sub(bytes, at - size, at - 1)
  end

  local function take_count()
    ffi.copy(cell, take(4), 4)
    return cell.words[0]
  end

  -- LuaJIT would take an odd NaN for a pointer, so no NaN is ever loaded as a number.
  local function take_number()
    ffi.copy(cell, take(8), 8)
    local high, low = bit.band(cell.words[1], 0x7fffffff), cell.words[0]
    if high > 0x7ff00000 or high == 0x7ff00000 and low ~= 0 then return 0 / 0 end
    return cell.number
  end

  local function get(depth)
    local tag = take(1)
    if tag == "f" or tag == "t" then return tag == "t" end
    if tag == "n" then return take_number() end
    if tag == "s" then return take(take_count()) end
    if tag == "r" then return check(tables[take_count()]) end
    if tag == "v" then return check(values[take_count()]) end
    check(tag == "{" and depth < MAX_DEPTH)
    local t = {}
    tables[#tables + 1] = t
    for _ = 1, take_count() do
      local key = get(depth + 1)
      check(key == key)
      t[key] = get(depth + 1)
    end
    return t
  end

  local root = get(0)
  check(type(root) == "table" and at == #bytes + 1)
  return root
end

return state
