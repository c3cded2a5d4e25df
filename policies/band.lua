-- Hard samples, but not the very hardest, which are often mislabelled. A share of the others comes
-- back in each epoch so that their scores do not go stale. The run ends on the whole dataset.
local policy = {
  help = "train on the scores between two quantiles, and a random share of the rest",
  params = {
    low = { default = 0.7, min = 0, max = 1, help = "quantile at which the band starts" },
    high = { default = 0.98, min = 0, max = 1, help = "quantile at which it ends" },
    revisit = { default = 0.15, min = 0, max = 1, help = "share of the rest to keep" },
    delta = { default = 0.8, min = 0, max = 1, help = "share of the run that is pruned" },
  },
}

function policy.plan(ctx, p)
  if p.low > p.high then error(("low (%g) must not be above high (%g)"):format(p.low, p.high)) end
  if ctx:past(p.delta) then return ctx:all() end

  local score = ctx.score
  local outside = score:lt(score:quantile(p.low)):either(score:gt(score:quantile(p.high)))
  local revisited = outside:sample(ctx:share(p.revisit, outside:count()))
  return ctx:keep(outside:invert():either(revisited)):at_least(1)
end

return policy
