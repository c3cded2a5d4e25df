-- A policy whose plans show every random primitive, and the last bit of every reduction. The golden
-- digests rest on it, so cover a new primitive with a new script.
local policy = {}

local drawn_at_load = math.random()

-- Weights are float32, so this brings a double's low bits up to where they show.
local function low_bits(x) return x * 2 ^ 30 % 1 end

local function members(ctx, score, class)
  local all, tenth = ctx:mask(true), ctx:share(0.1, ctx.samples)
  local ties = score:floor()
  return all:sample(tenth)
    :either(all:sample(tenth, "fixed"))
    :either(all:sample_by(class, 0.1))
    :either(all:sample_by(class, 0.1, "fixed"))
    :either(ctx:random():lt(0.1))
    :either(ctx:random("fixed"):lt(0.1))
    :either(ties:top(tenth))
    :either(ties:bottom(tenth))
    :either(ties:rank():lt(tenth))
    :either(ctx:mask({ math.random(ctx.samples) - 1 }))
end

local function weights(ctx, score, class)
  local curved = (score + 1):log() + (-score):exp() + score:sqrt() + score ^ 0.3
  local numbers = curved:mean() + curved:std() + curved:quantile(0.3) + curved:sum() / ctx.samples
  math.randomseed(7)
  numbers = numbers + math.random() + drawn_at_load + math.exp(0.3) + math.log(3) + math.pow(3, 0.3)
  ctx.state.total = (ctx.state.total or 0) + curved + curved:mean_by(class)
  local history = ctx.visits + ctx.rest / 2 + ctx.age:fill(0) / 4 + ctx.position:fill(0) % 3
  return 1 + low_bits(numbers) + low_bits(ctx.state.total) + score:kmeans(4) + history
end

function policy.plan(ctx)
  local score, class = ctx.score:fill(0.5), ctx.id % 5
  local plan = ctx:keep(members(ctx, score, class)):weigh(weights(ctx, score, class))
  plan:thin(class:eq(0), 0.7):thin(class:eq(1), ctx:random():clamp(0.2, 1))
  if ctx.epoch % 2 == 0 then plan:order(score:floor()) end
  return plan:limit(ctx:share(0.9, plan:count())):at_least(plan:count() + 3)
end

return policy
