-- Draws the prompts that are likely to give unequal rewards, since only those give a gradient.
--
-- By its latest group, a prompt is unequal, or else easy or hard. It falls due at a rate, which is
-- 1 for the unequal. Rewards are only compared with each other, and may be on any scale.
local policy = {
  help = "for draws: prefer prompts whose rewards differ, and come back to the others",
  params = {
    explore = { default = 0.01, min = 0.001, max = 1, help = "the least rate; 1 is uniform" },
  },
}

-- Of the recent groups of prompts that were in `from`, the share that put them in `to`.
local function flow(ctx, name, from, to, rewarded)
  local past = ctx.state[name] or { from = from, groups = 0, moved = 0 }
  local tried = past.from:both(rewarded)
  local kept = math.exp(-tried:count() / math.max(ctx.samples / 16, 100))
  past.groups = kept * past.groups + tried:count()
  past.moved = kept * past.moved + tried:both(to):count()
  past.from, ctx.state[name] = from, past
  return (past.moved + 1) / (past.groups + 2)
end

function policy.plan(ctx, p)
  local r = ctx.rewards
  local rewarded = r.groups:gt(ctx.state.groups or 0)
  ctx.state.groups = r.groups

  -- Groups of one rollout say nothing of a gradient, so their prompts count as unequal.
  local equal = r.streak:gt(0, r.count:gt(r.groups))
  local unequal = r.groups:gt(0):without(equal)
  local easy = r.last:gt(r.last:mean(), equal)
  local hard = equal:without(easy)
  ctx.state.failed = hard:either(unequal):either(ctx.state.failed or hard)

  -- Hard prompts are worth more tries if unequal ones are learnt faster than hard ones replace
  -- them, unless they hardly ever do.
  local learnt = flow(ctx, "learnt", unequal, easy, rewarded)
  local lost = flow(ctx, "lost", unequal, hard, rewarded)
  local found = flow(ctx, "found", hard, hard:invert(), rewarded)
  local retry = math.min((learnt / (found + lost)) ^ 1.75, 200 * found)

  -- While few prompts are easy, that says little. Hard ones that often come good were then only
  -- unlucky, and to rest them would leave their kind unlearnt.
  local unlearnt = (unequal:count() + 1) / (unequal:count() + easy:count() + 1)
  retry = math.max(retry, 4 * found * unlearnt)
  ctx:log("retry", retry)

  -- An easy prompt that has failed before may slip back. Such checks matter most at the end, and
  -- hard prompts at the start, while there is time to learn them.
  local late = math.exp(1.5 * (ctx.progress - 0.5))
  local rate = hard:where(retry / late, ctx.state.failed:where(0.7 * late, 0.07 * late))
  rate = (rate / (r.streak * r.streak:sqrt())):clamp(p.explore, 1 / p.explore)

  -- Much is left to chance. In strict turns, the prompts that failed together would come back
  -- together, and swing the model to and fro at a high learning rate.
  local due = equal:where(rate, 1) * (r.rest + 1) / ctx.samples
  return ctx:draw((due * due):fill(2)) -- an unseen prompt is overdue
end

return policy
