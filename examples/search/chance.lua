-- The family that the search explored. A sample trains at a rate that follows q, the probability
-- that the model gives its label: q^a (1 - q)^b, scaled to a peak of `gain`, and at least `floor`.
local policy = {
  params = {
    a = { default = 1, min = 0, help = "higher drops more of the hardest" },
    b = { default = 1, min = 0.01, help = "higher drops more of the easy" },
    gain = { default = 1, min = 0, help = "the rate at the peak, before it is capped at 1" },
    floor = { default = 0.1, min = 0.01, max = 1, help = "the lowest rate" },
    decay = { default = 0, min = 0, max = 1, help = "share of q that a report leaves" },
    first = { min = 0, max = 1, help = "the decay of the first epoch's crude q" },
    late_a = { min = 0, help = "`a` moves to this over the run" },
    late_gain = { min = 0, help = "and `gain` to this" },
    late_scale = { min = 0.01, help = "and `scale` to this" },
    regular = { default = true, help = "visit at even intervals, not at random" },
    start = { default = 0, min = 0, max = 1, help = "share of the run before pruning starts" },
    delta = { default = 1, min = 0, max = 1, help = "share of the run after which it ends" },
    unbias = { default = 0, min = 0, max = 1, help = "weigh by rate^-unbias, at mean 1" },
    scale = { default = 1, min = 0.01, help = "multiplies the weights of a pruned plan" },
    whole = { default = 1, min = 0.01, help = "the weights of a plan that is not pruned" },
    order = { default = "shuffled", choices = { "shuffled", "easy_first", "hard_first", "even" } },
  },
}

local function arrange(ctx, plan, q, order)
  if order == "easy_first" then return plan:order(ctx:random() - q) end
  if order == "hard_first" then return plan:order(ctx:random() + q) end
  if order == "even" then -- each batch gets an even spread of classes and difficulties
    local place = (ctx.columns.label + q:fill(0) / 2):rank(plan:members())
    return plan:order((place * 0.6180339887498949) % 1)
  end
  return plan
end

function policy.plan(ctx, p)
  local state = ctx.state
  local latest = (-ctx.score):exp()
  local q = ctx:column(state.q):fill(latest)
  q = q + ctx.reported:where(1 - (ctx.epoch == 3 and p.first or p.decay), 0) * (latest - q)
  state.q = q
  if ctx.epoch == 1 or ctx.progress < p.start or ctx:past(p.delta) then
    return ctx:all():weigh(p.whole)
  end

  local function now(early, late) return early + ((late or early) - early) * ctx.progress end
  local a, gain, scale = now(p.a, p.late_a), now(p.gain, p.late_gain), now(p.scale, p.late_scale)
  local mode = a / (a + p.b)
  local shape = q ^ a * (1 - q) ^ p.b / (mode ^ a * (1 - mode) ^ p.b)
  local rate = (gain * shape):clamp(p.floor, 1):fill(1)
  local credit = (p.regular and state.credit or ctx:random()) + rate
  state.credit = credit % 1

  local due = credit:ge(1)
  local weight = rate ^ -p.unbias
  local plan = ctx:keep(due):at_least(1):weigh((scale * weight / weight:mean(due)):fill(scale))
  return arrange(ctx, plan, q, p.order)
end

return policy
