-- Epsilon-greedy, from Raju et al., "Accelerating Deep Learning with Dynamic Data Pruning", 2021.
--
-- A sample without a score ranks above all others, so each is tried before any is preferred. One
-- that was tried and gave no loss at all, as with no labelled token, ranks below them.
local policy = {
  help = "train on the highest scores and a few random others",
  params = {
    ratio = { default = 0.5, min = 0, max = 0.999, help = "share of samples to drop" },
    epsilon = { default = 0.1, min = 0, max = 1, help = "share of the kept ones that is random" },
  },
}

function policy.plan(ctx, p)
  local count = ctx:share(1 - p.ratio, ctx.samples)
  local unscored = ctx.visits:gt(0):without(ctx.seen):where(-math.huge, math.huge)
  local highest = ctx.score:fill(unscored):top(ctx:share(1 - p.epsilon, count))
  return ctx:keep(highest):at_least(math.max(count, 1))
end

return policy
