-- InfoBatch within each class, so that an easy class is not thinned as a whole, and each class
-- keeps its total weight. A sample without a label is in no class, and stays.
local policy = {
  help = "infobatch within each class of the column 'label'",
  params = {
    ratio = { default = 0.5, min = 0, max = 0.99, help = "share of a class's easy ones to drop" },
    delta = { default = 0.875, min = 0, max = 1, help = "share of the run that is pruned" },
  },
}

function policy.plan(ctx, p)
  local label = ctx.columns.label
  if not label then
    error("balanced needs the column 'label': attach each sample's class, numbered from 0")
  end
  if ctx:past(p.delta) then return ctx:all() end

  local keep = 1 - p.ratio
  local easy = ctx.score:lt(ctx.score:mean_by(label))
  return ctx:keep(easy:invert():either(easy:sample_by(label, keep))):weigh(easy:where(1 / keep, 1))
end

return policy
