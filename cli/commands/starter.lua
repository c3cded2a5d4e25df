-- A billhook policy: before each epoch it chooses the samples to train on, and their weights.
--
--   billhook check FILE                                  try it on hard cases
--   billhook replay FILE --losses losses.npy --epochs 10 see what it does to your losses
--
-- docs/lua.md lists all that a script can use.

---@type billhook.Policy
local policy = {
  help = "train on every hard sample, and on a reweighted random share of the easy ones",

  -- Set these with --set easy=0.3, and read them as p.easy. `check` tries each min and max.
  params = {
    easy = { default = 0.6, min = 0, max = 1, help = "share of samples that count as easy" },
    keep = { default = 0.3, min = 0, max = 1, help = "share of the easy ones to train on" },
    delta = { default = 0.875, min = 0, max = 1, help = "share of the run that is pruned" },
  },
}

function policy.plan(ctx, p)
  -- End the run on all the data. ctx.epoch counts from 1, and ctx.progress goes from 0 to 1.
  if ctx:past(p.delta) then return ctx:all() end

  -- ctx.score is a column: each sample's latest loss, missing until it has one. Arithmetic works on
  -- whole columns. Only ctx.state lasts from one plan to the next.
  local before = ctx.state.smooth or ctx.score
  local smooth = ((before + ctx.score) / 2):fill(ctx.score)
  ctx.state.smooth = smooth

  -- A comparison gives a mask, which is a set of samples. Lua's own operators cannot, so write:
  --   a < b    a:lt(b)       a and b    a:both(b)        not a    a:invert()
  --   a == b   a:eq(b)       a or b     a:either(b)
  -- A missing score compares as false. So pick what to drop, and the first epoch drops nothing.
  local easy = smooth:lt(smooth:quantile(p.easy))

  -- This goes into the event log.
  ctx:log("easy", easy:count())

  -- thin() keeps a random share of the mask, and weighs it up to stand for the rest. For exactly
  -- the samples of a mask, return ctx:keep(mask). A plan must not be empty, hence at_least().
  return ctx:all():thin(easy, p.keep):at_least(1)
end

return policy
