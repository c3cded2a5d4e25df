-- A fixed order for a table's keys: numbers rising, strings by their bytes, false, true.
-- LuaJIT's own order differs from one process to the next, and would give ranks different plans.
local order = {}

local RANKS = { number = 1, string = 2, boolean = 3 }

local function rank(key)
  return RANKS[type(key)]
    or error("a table with a " .. type(key) .. " as a key has no fixed order: use a list", 0)
end

local function before(a, b)
  local rank_a, rank_b = rank(a), rank(b)
  if rank_a ~= rank_b then return rank_a < rank_b end
  if rank_a == RANKS.boolean then return b and not a end
  return a < b
end

function order.keys(t)
  local keys, count, sorted = {}, 0, true
  for key in next, t do
    sorted = rank(key) and sorted and (count == 0 or before(keys[count], key))
    count = count + 1
    keys[count] = key
  end
  if not sorted then table.sort(keys, before) end
  return keys
end

local function check_table(name, t)
  if type(t) ~= "table" then error(name .. "() needs a table, not a " .. type(t) .. " value", 0) end
end

function order.pairs(t)
  check_table("pairs", t)
  local keys, done = order.keys(t), 0
  return function()
    for i = done + 1, #keys do
      local value = rawget(t, keys[i])
      if value ~= nil then
        done = i
        return keys[i], value
      end
    end
  end
end

-- Each call looks at every key, so loops are better off with pairs.
function order.next(t, after)
  check_table("next", t)
  local least
  for key in next, t do
    local later = rank(key) and (after == nil or before(after, key))
    if later and (least == nil or before(key, least)) then least = key end
  end
  if least == nil then return nil end
  return least, rawget(t, least)
end

return order
