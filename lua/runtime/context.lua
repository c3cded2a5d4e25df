-- The part of `ctx` that is the same for every kind of policy.
local access = require("access")
local fail = require("fail")
local json = require("json")
local native = require("native")
local order = require("order")

local MAX_LOG_BYTES = 262144

local context = {}
local logged = {}

local shared = {}

function shared.column(_, source) return access.new_column(source) end
function shared.mask(_, source) return access.new_mask(source) end

function shared.log(_, name, value)
  if type(name) ~= "string" then fail.raise("log() needs a name, not %s", fail.describe(name)) end
  logged[name] = json.encode(value)
end

-- What the script logged, as a JSON object.
function context.log_json()
  local members = {}
  for name, text in order.pairs(logged) do
    members[#members + 1] = json.encode(name) .. ":" .. text
  end
  local log = "{" .. table.concat(members, ",") .. "}"
  if #log > MAX_LOG_BYTES then
    fail.raise("a plan may log %d bytes, and this one logged %d", MAX_LOG_BYTES, #log)
  end
  return log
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
