-- Rests the samples that are learnt. A loss counts only by how far it is above the lowest ones,
-- relative to the mean of that, so its unit and its offset play no part.
local policy = {
  help = "rest the samples that are learnt, under any loss, at a mean weight of 1",
  params = {
    revisit = { default = 0.1, min = 0.01, max = 1, help = "lowest share of epochs to train in" },
  },
}

function policy.plan(ctx, p)
  local before = ctx:column(ctx.state.loss):fill(ctx.score)
  local loss = ctx.reported:where((before + ctx.score) / 2, before):fill(before)
  ctx.state.loss = loss

  local excess = (loss - loss:quantile(0.02)):clamp(0)
  local rate = ((excess / excess:mean()) ^ 0.75):clamp(p.revisit, 1):fill(1)

  local credit = ctx:column(ctx.state.credit):fill(ctx:random()) + rate
  ctx.state.credit = credit % 1
  local plan = ctx:keep(credit:ge(1)):at_least(1)
  local weight = rate ^ -0.5
  return plan:weigh(weight / weight:mean(plan:members()))
end

return policy
