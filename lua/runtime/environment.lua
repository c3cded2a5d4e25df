-- The globals that a script gets. Nothing here reaches a file, a clock or an address, so a script
-- gives the same plan on every rank. It guards against mistakes, not against attackers.
local fail = require("fail")
local ffi = require("ffi")
local native = require("native")
local order = require("order")

local function pick(library, names)
  local chosen = {}
  for name in string.gmatch(names, "%S+") do chosen[name] = library[name] end
  return chosen
end

local globals = pick(_G, [[
  _VERSION assert getmetatable ipairs pcall rawequal rawget rawset select tonumber type unpack
]])
globals.pairs, globals.next = order.pairs, order.next
globals.bit = pick(bit, "arshift band bnot bor bswap bxor lshift rol ror rshift tobit tohex")
globals.table = pick(table, "concat insert maxn move remove")
globals.table.unpack = unpack
globals.string = pick(string, "byte char find gmatch len lower match rep reverse sub upper")
globals.math = pick(math, [[
  abs acos asin atan atan2 ceil cos cosh deg floor fmod frexp huge ldexp max min modf pi rad sin
  sinh sqrt tan tanh
]])

-- LuaJIT does not check the C stack, so the C functions that call a script back do it first. They
-- are tail calls, so that their errors get the name and line that the script used.
local function checking_stack(calls_back)
  return function(...)
    native.check_stack()
    return calls_back(...)
  end
end

globals.string.gsub, globals.table.sort = checking_stack(string.gsub), checking_stack(table.sort)

-- Text without addresses ---------------------------------------------------------------------

function globals.tostring(value)
  local kind, meta = type(value), debug.getmetatable(value)
  if meta and rawget(meta, "__tostring") then return tostring(value) end
  return (kind == "table" or kind == "function") and kind or tostring(value)
end

local function as_text(value)
  local text = globals.tostring(value)
  return type(text) == "string" and text or fail.describe(text)
end

function globals.string.format(format, ...)
  local bare = type(format) == "string" and string.gsub(format, "%%%%", "") or ""
  if string.find(bare, "%%[-+ #%d.]*p") then fail.raise("addresses (%%p) are not available") end
  local count, values = select("#", ...), { ... }
  for i = 1, count do
    if values[i] and type(values[i]) ~= "number" then values[i] = as_text(values[i]) end
  end
  return string.format(format, unpack(values, 1, count))
end

function globals.print(...)
  local texts = { ... }
  for i = 1, select("#", ...) do texts[i] = as_text(texts[i]) end
  native.warn(table.concat(texts, "\t"))
end

debug.setmetatable("", { __index = globals.string, __metatable = "string" })

-- Errors and metatables ----------------------------------------------------------------------

-- The handler runs after unwinding: inside a time-out's error, no limit could stop it.
function globals.xpcall(body, handler, ...)
  local function finish(ok, ...)
    if ok then return true, ... end
    return false, (select(2, pcall(handler, (...))))
  end
  return finish(pcall(body, ...))
end

function globals.setmetatable(t, meta)
  if type(meta) == "table" and rawget(meta, "__mode") then
    fail.raise("weak tables are not available: their contents would differ between ranks")
  end
  return (setmetatable(t, meta))
end

-- Numbers that are the same on every machine -------------------------------------------------

local fast_calls = native.fast_calls()
local fast = ffi.cast([[struct {
  double (*random)(void *), (*exp)(double), (*log)(double), (*pow)(double, double);
  void *box;
} *]], fast_calls)
native.anchor = fast_calls -- the pointer does not keep it alive

local function number(name, value)
  if type(value) == "number" then return value end
  fail.raise("math.%s() needs a number, not %s", name, fail.describe(value))
end

function globals.math.exp(x) return fast.exp(number("exp", x)) end
function globals.math.pow(x, y) return fast.pow(number("pow", x), number("pow", y)) end

function globals.math.log(x, base)
  local natural = fast.log(number("log", x))
  if not base then return natural end
  local estimate = natural / fast.log(number("log", base))
  local whole = math.floor(estimate + 0.5)
  return fast.pow(base, whole) == x and whole or estimate
end

function globals.math.log10(x) return globals.math.log(x, 10) end

function globals.math.random(low, high)
  local unit = fast.random(fast.box)
  if low == nil then return unit end
  if high == nil then low, high = 1, low end
  if number("random", low) > number("random", high) then
    fail.raise("math.random() has nothing to draw from %s to %s", low, high)
  end
  return math.floor(unit * (high - low + 1)) + low
end

function globals.math.randomseed(seed) native.reseed(tostring(number("randomseed", seed))) end

-- The environment ----------------------------------------------------------------------------

-- These read as nil, so that a script can test for them. Any other unknown name is a mistake.
local WITHHELD = [[
  cjson collectgarbage coroutine debug dofile ffi gcinfo getfenv io jit load loadfile loadstring
  module newproxy os package require setfenv
]]

setmetatable(globals, {
  __index = function(_, name)
    if name == "error" then -- the last chance to see the line of a `return error(...)`
      native.note_line()
      return error
    end
    for withheld in string.gmatch(WITHHELD, "%S+") do
      if name == withheld then return nil end
    end
    require("advice").no_variable(name, globals, { error = error })
  end,
})

local environment = { loading = true }

environment.globals = setmetatable({}, {
  __index = globals,
  __newindex = function(_, name, value)
    if not environment.loading then
      fail.raise("'%s' would be a global: write 'local %s', or 'ctx.state.%s' if it should last",
        as_text(name), as_text(name), as_text(name))
    end
    globals[name] = value
  end,
  __metatable = "globals",
})
globals._G = environment.globals

return environment
