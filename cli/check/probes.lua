-- Runs a script that probes.c has rewritten. For operators.c it prints, once a turn each:
--
--   @probe N mask      probe N met a mask, or with `column` a column
--   @probe N fair      it met something that the operator does suit
--   @lacks column X    the script looked for ctx.columns.X in vain, or with `signal` a signal
local script = ...
local getmetatable, ipairs, pairs, print, rawget, type =
  getmetatable, ipairs, pairs, print, rawget, type

local told = { mask = {}, column = {}, fair = {} }

local function report(probe, verdict)
  if told[verdict][probe] then return end
  told[verdict][probe] = true
  print("@probe " .. probe .. " " .. verdict)
end

local function kind_of(value)
  local kind = type(value) == "userdata" and getmetatable(value)
  return (kind == "mask" or kind == "column") and kind
end

-- What the host or an earlier turn has supplied might have been nil, so testing it is fair.
local supplied = {}

local function note_supplied(value)
  if supplied[value] then return end
  if kind_of(value) or type(value) == "table" then supplied[value] = true end
  if type(value) ~= "table" then return end
  for _, member in pairs(value) do note_supplied(member) end
end

local tested = {}

function _G.billhook_probe(probe, value)
  local kind = kind_of(value)
  tested[probe] = value
  report(probe, kind and not supplied[value] and kind or "fair")
  return value
end

-- The probe before this one has the left side. A mask that makes no use of it was meant to join it.
function _G.billhook_probe_joined(probe, value)
  local left = tested[probe - 1]
  report(probe, supplied[left] and kind_of(value) == "mask" and kind_of(left) or "fair")
  return value
end

function _G.billhook_probe_receiver(probe, value)
  report(probe, kind_of(value) or "fair")
  return value
end

local COMPARABLE = { number = true, boolean = true, userdata = true }

-- A nil says nothing: it may be what the script looks for, or a column that is not there yet.
local function equal(probe, a, b)
  if COMPARABLE[type(a)] and COMPARABLE[type(b)] then
    report(probe, kind_of(a) or kind_of(b) or "fair")
  end
  return a == b
end

_G.billhook_probe_equal = equal
function _G.billhook_probe_unequal(probe, a, b) return not equal(probe, a, b) end

local function watch_for_lacks(columns, what)
  if not columns then return end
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

for _, name in ipairs({ "plan", "weights", "prune" }) do
  local hook = policy[name]
  if type(hook) == "function" then
    policy[name] = function(ctx, p)
      local columns, signals = rawget(ctx, "columns"), rawget(ctx, "signals")
      note_supplied({ ctx.state, columns, signals })
      watch_for_lacks(columns, "column")
      watch_for_lacks(signals, "signal")
      return hook(ctx, p)
    end
  end
end

return policy
