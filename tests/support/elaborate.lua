-- A policy whose plans depend on all that a checkpoint holds, and come in each stored form.
local policy = {
  params = {
    form = { default = "each", choices = { "equal", "levels", "each" } },
    keep = { default = 0.6, min = 0, max = 1 },
  },
}

local function start(ctx, state)
  state.self, state.flags, state.text, state.nan = state, { true, false }, "a\0b", 0 / 0
  state.bytes, state.words, state.halves = ctx.id % 7, ctx.id * 1000, ctx.id / 2
  state.exact, state.count = ctx.id / 3, 0
  state.picked = ctx:mask(true):sample(20)
end

local function merit(ctx, state)
  local sum = state.exact + state.bytes + state.words + state.halves + state.count
    + ctx.signals.margin:fill(0) + ctx.columns.label
    + ctx.visits + ctx.rest * 2 + ctx.age:fill(9) * 3 + ctx.position:fill(-1) * 5
  for i, mask in ipairs({ state.picked, ctx.seen, ctx.reported, ctx.trained }) do
    sum = sum + mask:where(i, 0)
  end
  return (sum + ctx.progress) * 1234.5678 % 1
end

function policy.plan(ctx, p)
  local state = ctx.state
  if not state.self then start(ctx, state) end
  assert(state.self == state and state.flags[1] and state.flags[2] == false)
  assert(state.text == "a\0b" and state.nan ~= state.nan)
  state.count = state.count + 1 / 3
  state.exact = state.exact + ctx.score:fill(0)

  local value = merit(ctx, state)
  local plan = ctx:keep(value:top(ctx:share(p.keep, ctx.samples)))
  if p.form == "levels" then return plan:thin(value:lt(0.7), 0.5) end
  if p.form == "each" then return plan:weigh(1 + value):order(value) end
  return plan
end

return policy
