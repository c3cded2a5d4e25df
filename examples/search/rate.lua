-- A control that prunes nothing, and only changes the learning rate through the weights.
local policy = {
  params = {
    scale = { default = 0.5, min = 0.01, help = "every weight" },
    late_scale = { min = 0.01, help = "`scale` moves to this over the run" },
  },
}

function policy.plan(ctx, p)
  return ctx:all():weigh(p.scale + ((p.late_scale or p.scale) - p.scale) * ctx.progress)
end

return policy
