-- The baseline of loop.c: the chances of examples/systematic.lua on columns, with a coin for each.
local LEAST = 0.2

local policy = {}

function policy.plan(ctx)
  local chance = LEAST + (1 - LEAST) / ctx.score:mean() * ctx.score:clamp(0, nil)
  return ctx:keep(ctx:random():lt(chance:fill(1)))
end

return policy
