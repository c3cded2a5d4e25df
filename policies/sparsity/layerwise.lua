-- Magnitude pruning within each tensor, for models whose layers differ in scale.
local policy = {
  help = "keep the same share of each tensor: its weights of largest magnitude",
  params = {
    by = { default = "", help = "an attached column to rank by, in place of the weights" },
  },
}

-- Shares the target out in proportion to what each tensor has left. Each count is rounded against
-- what the earlier ones have left over, so together they make the target exactly.
local function quotas(ctx)
  local counts, wanted, pool = {}, ctx.target, ctx.remaining:count()
  for i, tensor in ipairs(ctx.tensors) do
    counts[i] = pool > 0 and math.floor(wanted * (tensor.remaining / pool) + 0.5) or 0
    wanted, pool = wanted - counts[i], pool - tensor.remaining
  end
  return counts
end

function policy.prune(ctx, p)
  local values = p.by == "" and ctx.weights or ctx.columns[p.by]
  if not values then error("no column '" .. p.by .. "' is attached for this round") end
  return ctx:top_each(values:abs(), quotas(ctx))
end

return policy
