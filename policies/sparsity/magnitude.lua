-- Global magnitude pruning: the tensors compete, so each ends up as sparse as it can afford.
local policy = {
  help = "keep the weights of largest magnitude, across all tensors",
  params = {
    by = { default = "", help = "an attached column to rank by, in place of the weights" },
  },
}

function policy.prune(ctx, p)
  local values = p.by == "" and ctx.weights or ctx.columns[p.by]
  if not values then error("no column '" .. p.by .. "' is attached for this round") end
  return values:abs():top(ctx.target)
end

return policy
