-- Qin et al., "InfoBatch: Lossless Training Speed Up by Unbiased Dynamic Data Pruning", ICLR 2024.
--
-- Easy samples are those below the mean score. The ones that stay weigh more, so that the expected
-- gradient is that of the whole dataset. The run ends on all of it.
local policy = {
  help = "train on every hard sample and on a reweighted random share of the easy ones",
  params = {
    ratio = { default = 0.5, min = 0, max = 0.99, help = "share of easy samples to drop" },
    delta = { default = 0.875, min = 0, max = 1, help = "share of the run that is pruned" },
  },
}

function policy.plan(ctx, p)
  if ctx:past(p.delta) then return ctx:all() end
  local easy = ctx.score:lt(ctx.score:mean())
  return ctx:all():thin(easy, 1 - p.ratio)
end

return policy
