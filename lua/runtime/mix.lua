-- What a script that weighs sources may return.
local access = require("access")
local fail = require("fail")
local order = require("order")

local mix = {}

-- `ids` has each source's id by its name.
function mix.to_column(answer, ids)
  if type(answer) == "userdata" and getmetatable(answer) == "column" then return answer end
  if type(answer) ~= "table" then
    fail.raise("weights() returned %s: it must return a column, or a table of weights by name",
      fail.describe(answer))
  end
  local weights = {}
  for name, weight in order.pairs(answer) do
    if not ids[name] then fail.unknown("weights() names no source with", name, ids) end
    if type(weight) ~= "number" then
      fail.raise("the weight of source '%s' is %s, not a number", name, fail.describe(weight))
    end
    weights[ids[name]] = weight
  end
  return access.new_column(function(id) return weights[id] end)
end

return mix
