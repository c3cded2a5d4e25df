-- Reaching into columns and masks by id. This is Lua over the FFI, not C, so that it compiles into
-- a script's own loops. Every id is checked here, and no pointer leaves this file.
local fail = require("fail")
local ffi = require("ffi")
local native = require("native")

local band, lshift, rshift, cast, floor = bit.band, bit.lshift, bit.rshift, ffi.cast, math.floor
local samples = native.samples

-- The first fields of the structs in values.c.
local column_view = ffi.typeof([[struct {
  union { uint8_t *u8; uint32_t *u32; float *f32; double *f64; };
  int storage;
} *]])
local mask_view = ffi.typeof("struct { uint8_t *bytes; } *")
local U8, U32, F32 = 0, 1, 2

local access = {}

local function check_id(id)
  if not (type(id) == "number" and id >= 0 and id < samples and floor(id) == id) then
    fail.raise("%s is not a sample's id: those go from 0 to %d", fail.describe(id), samples - 1)
  end
end

local readers = {}

function readers.column(column, id)
  check_id(id)
  local view = cast(column_view, column)
  if view.u8 == nil and not native.store(column) then return native.peek(column, id) end
  local storage, value = view.storage
  if storage == F32 then
    value = view.f32[id]
  elseif storage == U8 then
    value = view.u8[id]
    if value == 0xff then return nil end
  elseif storage == U32 then
    value = view.u32[id]
    if value == 0xffffffff then return nil end
  else
    value = view.f64[id]
  end
  if value ~= value then return nil end
  return value
end

-- Bit operations take 32 bits, and a model may have more weights than those can count.
local function byte_of(id) return samples <= 2 ^ 32 and rshift(id, 3) or floor(id / 8) end

function readers.mask(mask, id)
  check_id(id)
  return band(rshift(cast(mask_view, mask).bytes[byte_of(id)], band(id, 7)), 1) == 1
end

-- Completes the metatable of a type that C has declared.
function access.define(name, meta, methods)
  local read = readers[name]
  meta.__metatable = name

  function meta.__index(self, key)
    if read and type(key) == "number" then return read(self, key) end
    native.note_line()
    return methods[key] or require("advice").no_method(name, key, methods)
  end

  function meta.__newindex(_, key)
    if name == "column" and getmetatable(key) == "mask" then
      fail.raise("a column cannot be assigned to: make another with mask:where(value, column)")
    end
    local hint = read and string.format(": make another with ctx:%s(function(id) ... end)", name)
    fail.raise("a %s cannot be assigned to%s", name, hint or "")
  end

  function meta.__tostring(self)
    return string.format("%s of %d", name, name == "column" and samples or self:count())
  end

  if read then
    function meta.__len() return samples end
  end
end

local function column_from_function(value_of)
  local column = native.blank_column()
  local values = cast(column_view, column).f64
  for id = 0, samples - 1 do
    local value = value_of(id)
    if type(value) ~= "number" then
      if value ~= nil then
        fail.raise("a column holds numbers or nil, but id %d got %s", id, fail.describe(value))
      end
      value = 0 / 0
    end
    values[id] = value
  end
  native.store(column) -- in its narrowest type
  return column
end

-- From a number, a mask, a function of the id, or nil for all missing.
function access.new_column(source)
  if type(source) == "function" then return column_from_function(source) end
  local kind = getmetatable(source)
  if source == nil or type(source) == "number" or type(source) == "userdata" and kind ~= "plan" then
    return native.constant(source or 0 / 0)
  end
  fail.raise("column() needs a number, a mask or a function, not %s", fail.describe(source))
end

local function add(bytes, id)
  local index = byte_of(id)
  bytes[index] = bit.bor(bytes[index], lshift(1, band(id, 7)))
end

-- ipairs would pass over some of a set's ids, or those of a list that has gaps or starts at 0.
local function check_list(ids)
  local keys = 0
  for _ in next, ids do keys = keys + 1 end
  for index = 1, keys do
    if ids[index] == nil then
      fail.raise("mask() needs a list of ids from index 1, without gaps: for other tables, use "
        .. "ctx:mask(function(id) ... end)")
    end
  end
end

-- From true or false, a list of ids, or a function of the id.
function access.new_mask(source)
  local mask = native.blank_mask()
  if source == true then return mask:invert() end
  local bytes = cast(mask_view, mask).bytes
  if type(source) == "function" then
    for id = 0, samples - 1 do
      if source(id) then add(bytes, id) end
    end
  elseif type(source) == "table" then
    check_list(source)
    for _, id in ipairs(source) do
      check_id(id)
      add(bytes, id)
    end
  elseif source ~= false then
    fail.raise("mask() needs true, false, a list of ids or a function, not %s",
      fail.describe(source))
  end
  native.seal(mask)
  return mask
end

return access
