local test, expect = ...

test("nothing reaches files, code, clocks or the interpreter", function()
  for name in ([[
    collectgarbage coroutine debug dofile ffi gcinfo getfenv io jit load loadfile loadstring module
    newproxy os package require setfenv
  ]]):gmatch("%S+") do
    expect.equal(_G[name], nil)
  end
  expect.equal(string.dump, nil)
  expect.equal(("").dump, nil)
  expect.equal(table.foreach, nil) -- luacheck: ignore
end)

test("the engine's metatables are hidden and fixed", function(ctx)
  for _, value in ipairs({ "", _G, ctx, ctx.score, ctx.seen, ctx:all() }) do
    expect.equal(type(getmetatable(value)), "string")
    expect.equal(pcall(setmetatable, value, {}), false)
  end
end)

test("a table cannot pose as a column or a plan", function(ctx)
  local fake = setmetatable({}, { __metatable = "column" })
  expect.error("not a table", ctx.score.lt, ctx.score, fake)
  expect.error("not a table", ctx.column, ctx, fake)
end)

test("replacing a library function does not disturb the engine", function(ctx)
  for _, library in ipairs({ math, bit }) do
    for name in pairs(library) do library[name] = nil end
  end
  expect.error("is not a sample's id", function() return ctx.score[0.5] end)
  expect.mask(ctx:mask({ 3 }), "3")
end)

local BAD_IDS = { -1, 8, 0.5, -0.5, 2 ^ 31, 2 ^ 32, 2 ^ 32 + 1, 2 ^ 63, 1 / 0, -1 / 0, 0 / 0 }

test("every id is checked", function(ctx)
  for _, id in ipairs(BAD_IDS) do
    local message = "is not a sample's id: those go from 0 to 7"
    expect.error(message, function() return ctx.score[id] end)
    expect.error(message, function() return ctx.seen[id] end)
    expect.error(message, ctx.mask, ctx, { id })
  end
  expect.error("'1' is not a sample's id", ctx.mask, ctx, { "1" })
end)

test("ids are still checked once the loop is compiled", function(ctx)
  local function read_all(values, ids)
    local count = 0
    for i = 1, #ids do count = count + (values[ids[i]] and 1 or 0) end
    return count
  end
  local ids = {}
  for i = 1, 1000 do ids[i] = i % 2 end
  for _, values in ipairs({ ctx.score, ctx.seen }) do
    for _, id in ipairs(BAD_IDS) do
      ids[1000] = id
      expect.error("is not a sample's id", read_all, values, ids)
    end
  end
end)

test("a compiled loop follows a column that changes its storage", function(ctx)
  local column, sum = ctx.score, 0
  for i = 1, 1000 do
    if i % 300 == 0 then column:count_by(column) end -- narrows it to bytes
    if i % 400 == 0 then column = column + 1000 end
    sum = sum + column[5]
  end
  expect.equal(sum, 7 * 1000 + 1000 * 601 + 1000 * 201)
end)

local MIXED = { 1, 2, [10] = 3, [-0.5] = 4, b = 5, a = 6, B = 7, [true] = 8, [false] = 9 }

local function keys_of(...)
  local texts = {}
  for key in ... do texts[#texts + 1] = tostring(key) end
  return table.concat(texts, " ")
end

test("pairs and next have a fixed order", function()
  expect.equal(keys_of(pairs(MIXED)), "-0.5 1 2 10 B a b false true")
  expect.equal(keys_of(next, MIXED), "-0.5 1 2 10 B a b false true")
end)

test("pairs sees changes and skips what was removed", function()
  local t, seen = { a = 1, b = 2, c = 3 }, ""
  for key, value in pairs(t) do
    t.b, t.c = nil, 4
    seen = seen .. key .. value
  end
  expect.equal(seen, "a1c4")
end)

test("what would differ between ranks is refused", function(ctx)
  expect.error("has no fixed order", pairs, { [{}] = 1 })
  expect.error("has no fixed order", next, { [ctx.seen] = 1 })
  expect.error("weak tables are not available", setmetatable, {}, { __mode = "k" })
  expect.error("addresses (%p) are not available", string.format, "%p", {})
  expect.error("addresses (%p) are not available", string.format, "%%%-20p", {})
  expect.equal(("%d%%p"):format(5), "5%p")
end)

test("no text holds an address", function(ctx)
  expect.equal(tostring({}), "table")
  expect.equal(tostring(ctx), "table")
  expect.equal(tostring(ctx.all), "function")
  expect.equal(("%s %s %s %s"):format({}, print, nil, ctx.seen), "table function nil mask of 6")
  expect.equal(tostring(setmetatable({}, { __tostring = function() return "own" end })), "own")
  local sly = setmetatable({}, { __tostring = function() return {} end })
  expect.equal(("%s"):format(sly), "a table")
end)

test("a global is a mistake", function()
  expect.error("there is no variable 'mth': did you mean 'math'?", function() return _G.mth end)
  expect.error("'total' would be a global: write 'local total'", function() _G.total = 0 end)
end)

local drawn_at_load = math.random()

test("math.random is fresh in each epoch, but not at the top of the script", function(ctx)
  ctx.state.at_load, ctx.state.in_plan = drawn_at_load, math.random()
  math.randomseed(5)
  ctx.state.seeded = math.random()
end, function(ctx)
  expect.equal(drawn_at_load, ctx.state.at_load)
  expect.equal(math.random() == ctx.state.in_plan, false)
  math.randomseed(5)
  expect.equal(math.random(), ctx.state.seeded)
  math.randomseed(6)
  expect.equal(math.random() == ctx.state.seeded, false)
end)

test("math.random covers its range and no more", function(ctx)
  expect.outcomes("1, 2, 3", function() return ctx:mask({ math.random(3) }) end)
  expect.outcomes("4, 5", function() return ctx:mask({ math.random(4, 5) }) end)
  expect.outcomes("0, 1", function() return ctx:mask({ math.floor(2 * math.random()) }) end)
  expect.error("math.random() has nothing to draw from 1 to 0", math.random, 0)
end)

test("the ^ of two numbers is that of the columns, in compiled code too", function()
  for i = 1, 20000 do
    local x = i / 7
    expect.equal(x ^ 0.3, math.pow(x, 0.3))
    expect.equal(x ^ 7, math.pow(x, 7))
    expect.equal(x ^ 2, math.pow(x, 2))
    expect.equal(1.01 ^ (i % 100), math.pow(1.01, i % 100))
  end
end)

test("exp, log and pow are those of the columns", function(ctx)
  for _ = 1, 200 do
    local x = 20 * math.random()
    local column = ctx:column(x)
    expect.equal(math.exp(x), column:exp()[0])
    expect.equal(math.log(x), column:log()[0])
    expect.equal(math.pow(x, 0.3), (column ^ 0.3)[0])
  end
  expect.equal(math.log(2 ^ 29, 2), 29)
  expect.equal(math.log10(1000), 3)
  expect.error("math.exp() needs a number, not a column", math.exp, ctx.score)
end)

test("the functions that are wrapped work as in Lua", function()
  local list = { 2, 3, 1 }
  table.sort(list, function(a, b) return a > b end)
  expect.equal(table.concat(list), "321")
  expect.equal(table.concat({ ("a-b"):gsub("%a", string.upper) }, " "), "A-B 2")
  expect.equal(select(3, xpcall(math.modf, error, 1.5)), 0.5)
  expect.equal(select(2, xpcall(error, string.upper, "oops", 0)), "OOPS")
  for _ = 1, 100 do expect.error("oops", string.gsub, "a", ".", function() error("oops") end) end
end)

test("their errors name them", function()
  expect.error("bad argument #1 to 'sort'", function() table.sort(nil) end)
  expect.error("bad argument #3 to 'gsub'", function() string.gsub("a", "a") end)
  expect.error("bad argument #1 to 'format'", function() string.format(nil) end)
  expect.error("#1 to 'format' (number expected, got nil)", function() ("%d"):format(nil) end)
end)
