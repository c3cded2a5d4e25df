-- Upper confidence bounds, from Raju et al., "Accelerating Deep Learning with Dynamic Data
-- Pruning", 2021.
--
-- A sample whose loss swings may be hard again soon, so its variance counts in its favour. One
-- without a score ranks above all others, and its averages start afresh. One that was tried and
-- gave no loss at all, as with no labelled token, ranks below them.
local policy = {
  help = "train on the highest running means of the score, with a bonus for its variance",
  params = {
    ratio = { default = 0.5, min = 0, max = 0.999, help = "share of samples to drop" },
    c = { default = 1, min = 0, max = 1000, help = "weight of the variance" },
    decay = { default = 0.2, min = 0, max = 1, help = "share of an average that a report leaves" },
  },
}

function policy.plan(ctx, p)
  local state = ctx.state
  local mean = ctx:column(state.mean):fill(ctx.score)
  local variance = ctx:column(state.variance):fill(0)

  local step = ctx.reported:where(1 - p.decay, 0)
  local surprise = ctx.score - mean
  state.mean = mean + step * surprise
  state.variance = (1 - step) * variance + step * surprise * surprise

  local unscored = ctx.visits:gt(0):without(ctx.seen):where(-math.huge, math.huge)
  local bound = (state.mean + p.c * state.variance):fill(unscored)
  return ctx:keep(bound:top(ctx:share(1 - p.ratio, ctx.samples))):at_least(1)
end

return policy
