-- What to write instead of a name that does not exist. Spelling alone would send a `median` to
-- `mean`, so the names that people bring from NumPy and Python are looked up first.
local fail = require("fail")
local order = require("order")

local advice = {}

-- By what was indexed: what to write, and the names that call for it.
local HABITS = {
  column = {
    ["quantile(0.5)"] = "median",
    ["quantile(q), with q from 0 to 1"] = "percentile",
    ["mean()"] = "average avg",
    ["variance()"] = "var",
    ["count(), or #column for all samples"] = "size len length",
    ["missing()"] = "isnan isna isnull",
    ["fill(x)"] = "fillna nan_to_num",
    ["clamp(low, high)"] = "clip minimum maximum",
    ["rank(), or plan:order(column)"] = "sort argsort order",
    ["top(1)"] = "argmax",
    ["bottom(1)"] = "argmin",
    ["column ^ x"] = "pow power",
    ["a comparison first, which gives a mask, as in column:gt(0):where(a, b)"] =
      "both either without invert where sample sample_by",
  },
  mask = {
    ["both(other)"] = "intersect intersection logical_and",
    ["either(other)"] = "union logical_or",
    ["without(other)"] = "difference minus",
    ["invert()"] = "complement negate logical_not",
    ["count()"] = "sum size len length any all",
    ["column:mean(mask), or mask:count() / ctx.samples for its share"] = "mean",
    ["ctx:keep(mask) first, which gives a plan"] = "thin weigh order limit at_least",
  },
  plan = {
    ["order(column)"] = "sort",
    ["count()"] = "size len length",
    ["thin(mask, 0)"] = "drop remove without",
  },
  ctx = {
    ["ctx.loss"] = "losses",
    ["ctx.columns.label"] = "label labels",
    ["ctx.signals.correct"] = "correct",
    ["ctx.samples"] = "n size count",
    ["ctx:all() first, which gives a plan"] = "thin weigh order limit at_least",
  },
  variable = {
    ["true"] = "True",
    ["false"] = "False",
    ["nil"] = "None null",
    ["#list, or mask:count()"] = "len",
    ["for i = first, last do"] = "range",
  },
}

local function habit(kind, name)
  for instead, names in order.pairs(HABITS[kind] or {}) do
    for each in string.gmatch(names, "%S+") do
      if each == name then return ": write " .. instead end
    end
  end
end

local function listing(...)
  local names = {}
  for _, known in ipairs({ ... }) do
    for _, name in ipairs(order.keys(known)) do names[#names + 1] = name end
  end
  table.sort(names)
  return ": it has " .. table.concat(names, ", ")
end

-- These raise. The tables that they are given have the names that do exist as keys.

function advice.no_method(kind, name, methods)
  if kind == "column" and getmetatable(name) == "mask" then
    fail.raise("a mask cannot index a column: write column:only(mask), or pass the mask last, "
      .. "as in column:mean(mask)")
  end
  if type(name) == "userdata" then
    fail.raise("a %s cannot be indexed by %s", kind, fail.describe(name))
  end
  fail.raise("a %s has no method %s%s", kind, fail.describe(name),
    habit(kind, name) or fail.suggest(name, methods) or listing(methods))
end

function advice.no_field(name, fields, ...)
  fail.raise("ctx has no %s%s", fail.describe(name),
    rawget(fields, "score") and habit("ctx", name)
      or fail.suggest(name, fields, ...) or listing(fields, ...))
end

function advice.no_variable(name, ...)
  fail.raise("there is no variable %s%s", fail.describe(name),
    habit("variable", name) or fail.suggest(name, ...)
      or ": declare it with 'local' above this line, or put 'ctx.' or 'p.' before it")
end

return advice
