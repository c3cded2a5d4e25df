-- Runs a script that probes.c has rewritten. For operators.c it prints, once a plan each:
--
--   @probe N mask      probe N met a mask, or with `column` a column
--   @probe N fair      it met something that the operator does suit
--   @lacks column X    the script looked for ctx.columns.X in vain, or with `signal` a signal
local script = ...
local getmetatable, pairs, print, type = getmetatable, pairs, print, type

local told = { mask = {}, column = {}, fair = {} }

local function tell(probe, verdict)
  if told[verdict][probe] then return end
  told[verdict][probe] = true
  print("@probe " .. probe .. " " .. verdict)
end

local function kind_of(value)
  local kind = type(value) == "userdata" and getmetatable(value)
  return (kind == "mask" or kind == "column") and kind
end

-- What the host or an earlier plan has supplied might have been nil, so testing it is fair.
local supplied = {}

local function note_supplied(value)
  if supplied[value] then return end
  if kind_of(value) or type(value) == "table" then supplied[value] = true end
  if type(value) ~= "table" then return end
  for _, member in pairs(value) do note_supplied(member) end
end

function _G.billhook_probe(probe, value)
  local kind = kind_of(value)
  tell(probe, kind and not supplied[value] and kind or "fair")
  return value
end

function _G.billhook_probe_receiver(probe, value)
  tell(probe, kind_of(value) or "fair")
  return value
end

local COMPARABLE = { number = true, boolean = true, userdata = true }

-- A nil says nothing: it may be what the script looks for, or a column that is not there yet.
local function equal(probe, a, b)
  if COMPARABLE[type(a)] and COMPARABLE[type(b)] then
    tell(probe, kind_of(a) or kind_of(b) or "fair")
  end
  return a == b
end

_G.billhook_probe_equal = equal
function _G.billhook_probe_unequal(probe, a, b) return not equal(probe, a, b) end

local function watch_for_lacks(columns, what)
  local asked = {}
  setmetatable(columns, {
    __index = function(_, name)
      if type(name) ~= "string" or asked[name] then return end
      asked[name] = true
      print("@lacks " .. what .. " " .. name)
    end,
  })
end

local policy = script()
local plan = policy.plan

function policy.plan(ctx, p)
  note_supplied({ ctx.columns, ctx.signals, ctx.state })
  watch_for_lacks(ctx.columns, "column")
  watch_for_lacks(ctx.signals, "signal")
  return plan(ctx, p)
end

return policy
