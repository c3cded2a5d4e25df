-- The baseline that prunes nothing. Under a budget it is "train for fewer epochs".
local policy = { help = "train on every sample in every epoch" }

function policy.plan(ctx)
  return ctx:all()
end

return policy
