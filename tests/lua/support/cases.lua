-- Turns a file of cases into a policy, for tests/api/test_lua.c. The file gets `test` and `expect`:
--
--   local test, expect = ...
--   test("what should hold", function(ctx) expect.equal(ctx.samples, 8) end)
--
-- A case with several functions runs them in successive epochs, of four at most. Each may return a
-- plan; the default is ctx:all(). Planned samples then report a loss of 10 x epoch + id.
--
--   id                   0  1  2  3  4  5  6  7
--   ctx.score at first   3  1  -  4  1  7  -  2
--   ctx.signals.correct  0  1  -  0  1  0  -  1
--   ctx.columns.label    0  0  0  1  1  1  2  -
local declare_cases = ...

local expect = {}

local function check(holds, actual, expected)
  if holds then return end
  error(("expected '%s', got '%s'"):format(expected, actual), 3)
end

-- A column as "3 1 - 4", with a dash for missing; a mask as its ids.
function expect.show(values)
  local texts = {}
  for id = 0, #values - 1 do
    local value = values[id]
    if value == true then texts[#texts + 1] = id end
    if type(value) ~= "boolean" then texts[#texts + 1] = value and ("%.6g"):format(value) or "-" end
  end
  return table.concat(texts, " ")
end

-- NaN equals NaN here.
function expect.equal(actual, expected)
  check(actual == expected or actual ~= actual and expected ~= expected, actual, expected)
end

function expect.column(column, text)
  check(getmetatable(column) == "column", column, "a column")
  check(expect.show(column) == text, expect.show(column), text)
end

function expect.mask(mask, text)
  check(getmetatable(mask) == "mask", mask, "a mask")
  check(expect.show(mask) == text, expect.show(mask), text)
  check(mask:count() == select(2, text:gsub("%d+", "")), mask, text)
end

function expect.error(fragment, body, ...)
  local ok, message = pcall(body, ...)
  check(not ok and message:find(fragment, 1, true), ok and "no error" or message, fragment)
end

-- All that `draw` gives in many tries: its columns or masks as text, sorted, with commas between.
function expect.outcomes(text, draw)
  local seen, outcomes = {}, {}
  for _ = 1, 200 do seen[expect.show(draw())] = true end
  for outcome in pairs(seen) do outcomes[#outcomes + 1] = outcome end
  check(table.concat(outcomes, ", ") == text, table.concat(outcomes, ", "), text)
end

local names, steps = {}, {}

declare_cases(function(name, ...)
  names[#names + 1], steps[#steps + 1] = name, { ... }
end, expect)

local policy = { params = { case = { integer = true } } }

function policy.plan(ctx, p)
  if p.case == 0 then
    print("cases:", unpack(names))
    return ctx:all()
  end
  local plan = steps[p.case][ctx.epoch](ctx)
  if ctx.epoch == #steps[p.case] then print("passed") end
  return plan or ctx:all()
end

return policy
