-- What ctx.state refuses is in tests/api/test_scripts.c, since that ends the plan.
local test, expect = ...

local PLAIN = {
  0, -1, 0.1, 2 ^ 53 + 2, 5e-324, 1 / 0, -1 / 0, 0 / 0, true, false,
  "", "a\0\255b", ("x"):rep(70000),
}

test("plain values come back exactly", function(ctx)
  expect.equal(next(ctx.state), nil)
  ctx.state.values, ctx.state.zero = PLAIN, -1 / math.huge
end, function(ctx)
  expect.equal(#ctx.state.values, #PLAIN)
  for i, value in ipairs(PLAIN) do expect.equal(ctx.state.values[i], value) end
  expect.equal(1 / ctx.state.zero, -math.huge)
end)

test("keys keep their type", function(ctx)
  ctx.state = { [1] = "a", ["1"] = "b", [1.5] = "c", [true] = "d", [false] = "e" }
end, function(ctx)
  local state = ctx.state
  expect.equal(state[1] .. state["1"] .. state[1.5] .. state[true] .. state[false], "abcde")
end)

test("shared values stay shared, cycles included", function(ctx)
  local shared = { root = ctx.state, column = ctx.score }
  ctx.state.left, ctx.state.right, ctx.state.column = shared, shared, ctx.score
end, function(ctx)
  expect.equal(ctx.state.left, ctx.state.right)
  expect.equal(ctx.state.left.root, ctx.state)
  expect.equal(ctx.state.left.column, ctx.state.column)
end)

test("the deepest tables that are accepted come back", function(ctx)
  for _ = 2, 100 do ctx.state = { inner = ctx.state } end
end, function(ctx)
  local depth, level = 0, ctx.state
  while level do depth, level = depth + 1, level.inner end
  expect.equal(depth, 100)
end)

local function check_first_epoch_is_kept(ctx)
  expect.column(ctx.state.score, "3 1 - 4 1 7 - 2")
  expect.column(ctx.state.nested[1], "0.3 0.1 - 0.4 0.1 0.7 - 0.2")
  expect.equal(ctx.state.nested[1][1], 0.1)
  expect.column(ctx.state.visits, "0 0 0 0 0 0 0 0")
  expect.mask(ctx.state.seen, "0 1 3 4 5 7")
end

test("a stored column or mask never changes by itself", function(ctx)
  ctx.state = { score = ctx.score, visits = ctx.visits, seen = ctx.seen }
  ctx.state.nested = { ctx.score / 10 }
end, check_first_epoch_is_kept, check_first_epoch_is_kept)

test("what is removed stays removed", function(ctx)
  ctx.state.old = ctx.score
end, function(ctx)
  ctx.state = nil
  ctx.state = { new = 1 }
end, function(ctx)
  expect.equal(ctx.state.old, nil)
  expect.equal(ctx.state.new, 1)
end)

local outside = {}

test("nothing outside the state lasts", function()
  outside.mark = true
end, function()
  expect.equal(outside.mark, nil)
end)
