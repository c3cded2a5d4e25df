-- Rests the samples that are learnt: the lower a loss is among the others, the fewer epochs train
-- on its sample. Weights make up for that, so a loss of any kind keeps its minimum.
--
-- A classifier gains from a bias instead, which turns it to the decision boundary. So where the
-- losses show one, learnt samples rest longer and at little extra weight. Under a budget so do
-- those that fare worse than a guess, which are often mislabelled.
local policy = {
  help = "rest the samples that are learnt, under any loss, at a mean weight of 1",
  params = {
    classifier = { default = true, help = "look for a classifier; false never biases the loss" },
  },
}

local GOLDEN_RATIO = (math.sqrt(5) - 1) / 2 -- its multiples spread a sample's visits evenly

-- Under a cross-entropy, the probability that the label lacks, and so the gradient's size.
local function doubt_of(loss) return 1 - (-loss):exp() end

local function blend(a, b, share) return share == 1 and b or share * b + (1 - share) * a end

-- What the first two epochs tell about the model.
local function study(ctx, state)
  local function mean_doubt(from, to) -- in that part of the last epoch
    local count = ctx.trained:count()
    local among = ctx.position:ge(from * count, ctx.position:lt(to * count, ctx.loss:present()))
    return (doubt_of(ctx.loss) * state.weight):sum(among) / state.weight:sum(among)
  end
  if ctx.epoch == 2 and state.weight then
    -- An untrained classifier gives every sample about the same loss, log(classes). Under a hinge
    -- loss it does too, but there many soon reach 0, which tells nothing of their margin.
    local first = ctx.loss:only(ctx.position:lt(64))
    if first:std() < 0.6 * first:mean() and first:mean() < 12 and ctx.loss:quantile(0.1) > 0 then
      state.guess, state.mean = first:mean(), first:mean()
      state.trend = 1.5 * mean_doubt(0.8, 1) - 0.5 * mean_doubt(0.4, 0.6)
    end
  elseif ctx.epoch == 3 and state.trend then
    -- A regression that starts far off has equal losses too, but hardly any stay that high.
    if ctx.loss:quantile(0.99) <= state.guess then return end
    -- If the doubt drops below the trend once samples come again, the model learns them by heart,
    -- and would do so with the hard ones. A drop of 1.5 points beyond the noise allows no bias.
    local noise = math.max(0.01, 1.4 / math.sqrt(ctx.samples)) -- about a standard error
    local room = noise + 0.015 - (state.trend - mean_doubt(0, 0.25))
    state.bias = room > 0 and math.min(room / 0.015, 1) or 0
  end
end

-- While the loss falls fast every step counts, so little may rest at a fall of 30% an epoch.
local function least_rate(ctx)
  local mean = ctx.score:mean()
  local fall = 1 - mean / (ctx.state.mean or mean)
  ctx.state.mean = mean
  return fall > 0 and math.min(fall / 0.3, 0.9) or 0
end

function policy.plan(ctx, p)
  local score, state = ctx.score, ctx.state
  study(ctx, state)

  -- Neither an offset, as from label smoothing, nor a few outliers play a part.
  local low = score:quantile(0.02)
  local excess = score:clamp(low, score:quantile(0.98)) - low
  local mean = excess:mean()
  local least = ctx.save and 0 or least_rate(ctx)
  local need = (2 * excess / mean):clamp(math.max(least, 0.5), 1)
  local emphasis, hope, bias = 1, 1, 0 -- a sample's emphasis is its share of the loss

  -- Once many samples are learnt, they pile up at the lowest loss. A contrastive loss starts like a
  -- classifier's, and is harmed by the bias, but its median stays above 0.7 of its mean for long.
  if p.classifier and state.bias and score:quantile(0.5) - low < 0.5 * mean then
    local doubt = doubt_of(excess)
    local mean_doubt = doubt:mean()
    local focus = (0.45 * doubt / mean_doubt):clamp(0.05, 1)
    -- Under a budget, what rests is spent on other samples. Without one it is lost, so rest less.
    if ctx.save then
      hope = (state.guess - score):exp():clamp(0.1, 1)
    else
      focus = (4 * focus):clamp(least, 1)
    end
    bias = state.bias
    need = blend(need, focus, bias)
    emphasis = blend(1, focus * (1 - doubt / 2), bias)
  end

  -- A sample that was trained on and gave no loss gets the mean rate, and a new one is due.
  local rate = need * hope
  local usual, tried = rate:mean(), ctx.visits:gt(0)
  rate = rate:fill(tried:where(usual, 1)):fill(1)
  local turn = (ctx:random("turn") + ctx.epoch * GOLDEN_RATIO) % 1
  local plan = ctx:keep(turn:lt(rate)):at_least(1)

  local weight = (emphasis / need):fill(tried:where(usual ^ (bias - 1), 1)):fill(1)
  state.weight = ctx.epoch < 3 and weight or nil
  return plan:weigh(weight / weight:mean(plan:members()))
end

return policy
