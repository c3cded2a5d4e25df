-- Zhou et al., "Scale Efficient Training for Large Datasets", CVPR 2025.
--
-- Draw a random pool, cluster it by score, and train on a window of the clusters that slides from
-- easy to hard, over and over. The run ends on the whole pool.
local policy = {
  help = "train on a window of score clusters that slides from easy to hard",
  params = {
    ratio = { default = 0, min = 0, max = 0.999, help = "share of samples left out of the pool" },
    groups = { default = 10, min = 1, max = 256, integer = true, help = "number of clusters" },
    window = { default = 0.5, min = 0, max = 1, help = "share of the clusters to train on" },
    delta = { default = 0.875, min = 0, max = 1, help = "share of the run that uses the window" },
  },
}

-- As Python rounds, so that the paper's 5 groups x 0.9 are 4 wide.
local function round_half_even(x)
  local nearest = math.floor(x + 0.5)
  return nearest - x == 0.5 and nearest - nearest % 2 or nearest
end

function policy.plan(ctx, p)
  local pool = ctx:mask(true):sample(math.max(ctx:share(1 - p.ratio, ctx.samples), 1))
  if ctx:past(p.delta) then return ctx:keep(pool) end

  local group, found = ctx.score:kmeans(p.groups, pool)
  if found == 0 then return ctx:keep(pool) end
  if found < p.groups then -- too few distinct scores to cluster: split by rank
    group = (ctx.score:rank(pool) * p.groups / ctx.score:count(pool)):floor()
  end

  local width = math.max(round_half_even(p.groups * p.window), 1)
  local first = (ctx.epoch - 1) % (p.groups - width + 1)
  local outside = group:lt(first):either(group:ge(first + width))
  return ctx:keep(pool:without(outside)):at_least(1)
end

return policy
