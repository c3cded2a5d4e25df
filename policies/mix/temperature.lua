-- Draw each source in proportion to weight^(1/T). A temperature of 1 keeps the given weights, and a
-- higher one moves them towards equal, which favours small sources. T goes in a straight line from
-- `first` to `last`.
local policy = {
  help = "flatten the sources' weights by a temperature that follows the run's progress",
  params = {
    first = { default = 5, min = 0.01, help = "temperature at the start" },
    last = { default = 1, min = 0.01, help = "temperature at the end of the ramp, and after it" },
    ramp = { default = 1, min = 0, max = 1, help = "share of the run over which it changes" },
  },
}

function policy.weights(ctx, p)
  local along = ctx.progress < p.ramp and ctx.progress / p.ramp or 1
  local temperature = p.first + (p.last - p.first) * along
  ctx:log("temperature", temperature)
  return (ctx.weight / ctx.weight:max(ctx.active)) ^ (1 / temperature) -- scaled, not to overflow
end

return policy
