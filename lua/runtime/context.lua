-- The part of `ctx` that is the same for every kind of policy.
local access = require("access")
local cjson = require("cjson")
local fail = require("fail")
local native = require("native")
local order = require("order")

local MAX_LOG_BYTES = 65536

local context = {}
local logged = {}

local shared = {}

function shared.column(_, source) return access.new_column(source) end
function shared.mask(_, source) return access.new_mask(source) end

function shared.log(_, name, value)
  if type(name) ~= "string" then fail.raise("log() needs a name, not %s", fail.describe(name)) end
  cjson.encode_invalid_numbers("null")
  local ok, json = pcall(cjson.encode, value)
  if not ok then
    fail.raise("log() needs a number, a string, a boolean or a table of those, not %s",
      fail.describe(value))
  end
  logged[name] = json
end

-- What the script logged, as a JSON object.
function context.log_json()
  local members = {}
  for name, json in order.pairs(logged) do
    members[#members + 1] = cjson.encode(name) .. ":" .. json
  end
  local json = "{" .. table.concat(members, ",") .. "}"
  if #json > MAX_LOG_BYTES then
    fail.raise("a plan may log %d bytes, and this one logged %d", MAX_LOG_BYTES, #json)
  end
  return json
end

-- `lazy` has a function for each field that is worked out when it is first read.
function context.new(fields, lazy, own_methods)
  local methods = {}
  for _, source in ipairs({ shared, own_methods }) do
    for name, method in pairs(source) do
      methods[name] = function(self, ...)
        if not rawequal(self, fields) then
          fail.raise("call %s with a colon, not a dot: ctx:%s(...)", name, name)
        end
        return method(self, ...)
      end
    end
  end

  local function index(_, key)
    native.note_line()
    if methods[key] then return methods[key] end
    if not lazy[key] then require("advice").no_field(key, fields, lazy, methods) end
    rawset(fields, key, lazy[key]())
    return rawget(fields, key)
  end

  local function assign(_, key, value)
    if key ~= "state" then
      fail.raise("ctx takes no new field %s: keep it in ctx.state", fail.describe(key))
    end
    rawset(fields, key, value)
  end

  return setmetatable(fields, { __index = index, __newindex = assign, __metatable = "ctx" })
end

return context
