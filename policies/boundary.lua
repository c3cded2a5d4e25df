-- The samples that the model is unsure of. With cross-entropy, exp(-score) is the probability q
-- that it gives the label. A sample near 1 has little to teach; one near 0 is often mislabelled.
--
-- Batches of such samples have large gradients, so the weights start low and rise over the run.
-- That reshapes the learning rate; normalize_weights leaves only the choice of samples.
local policy = {
  help = "train on the samples near the decision boundary, at a weight that rises over the run",
  params = {
    peak = { default = 2, min = 0, max = 1000, help = "highest chance, before the cap at 1" },
    revisit = { default = 0.15, min = 0, max = 1, help = "lowest chance" },
    decay = { default = 0.7, min = 0, max = 1, help = "share of q's mean that a report leaves" },
    unscored = { default = 0.5, min = 0.001, max = 1000, help = "weight while none has a score" },
    early = { default = 0.2, min = 0.001, max = 1000, help = "weight at the run's start" },
    late = { default = 1.5, min = 0.001, max = 1000, help = "weight at its end" },
  },
}

local HIGHEST_DOUBT = 2 / math.sqrt(27) -- of sqrt(q) x (1 - q), at q = 1/3
local LEARNT = 0.1 -- under a plain cross-entropy, some loss falls below this early in the run

local function warn_unless_any_is_learnt(ctx)
  if ctx.state.checked or not ctx:past(0.25) then return end
  ctx.state.checked = true
  local lowest = ctx.score:min()
  if lowest > LEARNT then
    print(("boundary cannot tell which samples are learnt: no loss is below %.2f, as under label "
      .. "smoothing or mixup (the policy auto takes any loss)"):format(lowest))
  end
end

function policy.plan(ctx, p)
  local latest = (-ctx.score:clamp(0)):exp()
  local before = ctx:column(ctx.state.q):fill(latest)
  local q = before + ctx.reported:where(1 - p.decay, 0) * (latest - before)
  ctx.state.q = q
  if ctx.score:count() == 0 then return ctx:all():weigh(p.unscored) end
  warn_unless_any_is_learnt(ctx)

  local doubt = q:sqrt() * (1 - q) / HIGHEST_DOUBT
  local chance = (p.peak * doubt):clamp(p.revisit, 1):fill(1)
  local weight = p.early + (p.late - p.early) * ctx.progress
  return ctx:keep(ctx:random():lt(chance)):at_least(1):weigh(weight)
end

return policy
