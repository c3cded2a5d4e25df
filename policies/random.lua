-- The baseline that ignores the losses. A policy that cannot beat it has learnt nothing from them.
local policy = {
  help = "train on a fresh random share of the samples in each epoch",
  params = {
    ratio = { default = 0.3, min = 0, max = 0.999, help = "share of samples to drop" },
  },
}

function policy.plan(ctx, p)
  return ctx:all():limit(ctx:share(1 - p.ratio, ctx.samples)):at_least(1)
end

return policy
