-- Notices a plan() that changes the script's own variables or tables. Its author expects that to
-- last until the next plan, and it will not.
local order = require("order")

local MAX_WATCHED = 10000

local leftovers = {}

local function differs(now, before) return not rawequal(now, before) and now == now end

local function count_keys(t)
  local count = 0
  for _ in next, t do count = count + 1 end
  return count
end

-- Takes note of all that the policy table reaches. Returns a function that gives the names of what
-- has changed since, in order.
function leftovers.watch(script, chunk)
  local checks, visited = {}, {}
  local visit

  local function visit_upvalues(closure)
    for i = 1, debug.getinfo(closure, "u").nups do
      local name, before = debug.getupvalue(closure, i)
      checks[#checks + 1] = function()
        return differs(select(2, debug.getupvalue(closure, i)), before) and name
      end
      visit(before, name)
    end
  end

  local function visit_fields(t, name)
    local size = count_keys(t)
    checks[#checks + 1] = function() return count_keys(t) ~= size and name end
    for key, before in next, t do
      if #checks >= MAX_WATCHED then return end
      checks[#checks + 1] = function() return differs(rawget(t, key), before) and name end
      visit(before, type(key) == "string" and name .. "." .. key or name)
    end
  end

  -- Queued and not recursive, since a script's data may be a long chain.
  local queue = {}
  function visit(value, name)
    local own = type(value) == "function" and debug.getinfo(value, "S").source == chunk
    if (own or type(value) == "table") and not visited[value] then
      visited[value] = true
      queue[#queue + 1] = { own and visit_upvalues or visit_fields, value, name }
    end
  end

  visit(script, "policy")
  for _, item in ipairs(queue) do
    if #checks < MAX_WATCHED then item[1](item[2], item[3]) end
  end

  return function()
    local changed = {}
    for _, check in ipairs(checks) do
      local name = check()
      if name then changed[name] = true end
    end
    return order.keys(changed)
  end
end

return leftovers
