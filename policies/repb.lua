-- RePB, "Pruning within a Batch and Rescaling over Epochs", after its authors' implementation.
--
-- A score is compared only with those of its own batch in the last plan, which came from nearly the
-- same model. Each sample weighs the inverse of how often it has been trained on.
local policy = {
  help = "prune within the last plan's batches, and weigh samples by how rarely they train",
  params = {
    ratio = { default = 0.5, min = 0, max = 0.999, help = "share of a batch's easy ones to drop" },
    batch = { default = 128, min = 32, integer = true, help = "samples compared with each other" },
    max_weight = { min = 1, help = "cap on the weights" },
  },
}

function policy.plan(ctx, p)
  local keep = 1 - p.ratio

  local batch = (ctx.position / p.batch):floor()
  local easy = ctx.score:lt(ctx.score:mean_by(batch))
  local survivors = ctx.trained:without(easy):either(easy:sample_by(batch, keep))

  -- In the first epoch nothing has been trained on, so these are the whole plan.
  local returning = ctx.trained:invert():sample(ctx:share(keep, ctx.samples - survivors:count()))

  local weight = ctx.epoch / (ctx.visits + 1)
  return ctx:keep(survivors:either(returning)):at_least(1):weigh(weight:clamp(nil, p.max_weight))
end

return policy
