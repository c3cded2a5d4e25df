-- A policy written as plain Lua loops over the samples, which LuaJIT compiles.
--
-- Each sample gets a chance that grows with its loss. The draw is systematic: the chances are added
-- up in id order, and a sample is drawn whenever the sum passes a whole number. So any stretch of
-- ids, such as a class of a sorted dataset, gets its due to within one sample, where tossing coins
-- would be off by the square root. Each step depends on the one before, which columns cannot say.
local policy = {
  help = "draw samples with a chance that grows with their loss, evenly along the ids",
  params = {
    least = { default = 0.2, min = 0, max = 1, help = "the chance of a sample with no loss" },
    delta = { default = 0.875, min = 0, max = 1, help = "share of the run that is pruned" },
  },
}

function policy.plan(ctx, p)
  local score, least = ctx.score, p.least

  local total, scored = 0, 0
  for id = 0, ctx.samples - 1 do
    local loss = score[id]
    if loss then total, scored = total + loss, scored + 1 end
  end
  if total <= 0 or ctx:past(p.delta) then return ctx:all() end

  -- A sample at or above the mean is certain, and so is one without a score.
  local slope = (1 - least) * scored / total
  local due = math.random()
  local drawn = ctx:column(function(id) -- called for each id in turn
    local loss = score[id]
    local before = math.floor(due)
    due = due + (loss and math.min(least + slope * math.max(loss, 0), 1) or 1)
    return math.floor(due) - before -- arithmetic is faster than an `if` that goes either way
  end)
  return ctx:keep(drawn:gt(0)):at_least(1)
end

return policy
