-- The hardest samples of a random pool. The pool keeps the same few from filling every plan.
-- A sample without a score ranks above all others, or below if it was tried and gave no loss.
local policy = {
  help = "train on the highest scores of a fresh random pool",
  params = {
    pool = { default = 0.7, min = 0, max = 1, help = "share of samples in the pool" },
    ratio = { default = 0.5, min = 0, max = 0.999, help = "share of the pool to drop" },
  },
}

function policy.plan(ctx, p)
  local pool = ctx:mask(true):sample(ctx:share(p.pool, ctx.samples))
  local count = ctx:share(1 - p.ratio, pool:count())
  local unscored = ctx.visits:gt(0):without(ctx.seen):where(-math.huge, math.huge)
  return ctx:keep(ctx.score:fill(unscored):top(count, pool)):at_least(1)
end

return policy
