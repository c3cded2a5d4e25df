-- A smaller dataset. The draw is named, so it is the same in every epoch with no state to keep, and
-- lowering `ratio` in mid-run only adds samples.
local policy = {
  help = "train on the same share of the samples in every epoch",
  params = {
    ratio = { default = 0.5, min = 0, max = 0.999, help = "share of samples to drop" },
    pick = { default = "random", choices = { "random", "first" }, help = "which ones to keep" },
  },
}

function policy.plan(ctx, p)
  local count = ctx:share(1 - p.ratio, ctx.samples)
  if p.pick == "first" and count > 0 then return ctx:keep(ctx.id:lt(count)) end
  return ctx:keep(ctx:mask(true):sample(math.max(count, 1), "subset"))
end

return policy
