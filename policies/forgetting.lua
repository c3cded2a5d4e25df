-- After Toneva et al., "An Empirical Study of Example Forgetting during Deep Neural Network
-- Learning", ICLR 2019, but counting and pruning within one run.
--
-- A sample is forgotten when it goes from right to wrong. Only a visit can show that, so a share of
-- the others comes back in each epoch.
local policy = {
  help = "train on the samples that were never right or are most often forgotten",
  params = {
    top = { default = 0.3, min = 0, max = 1, help = "largest share to keep for being forgotten" },
    revisit = { default = 0.3, min = 0, max = 1, help = "share of the rest to keep" },
  },
}

function policy.plan(ctx, p)
  local correct = ctx.signals.correct
  if not correct then
    error("forgetting needs the signal 'correct': declare it, and report 1 or 0 with each loss")
  end

  local state = ctx.state
  local was_right = state.right or ctx:mask(false)
  local wrong = correct:lt(0.5)
  state.right = was_right:without(wrong):either(correct:ge(0.5))
  state.lapses = ctx:column(state.lapses or 0) + was_right:both(wrong)

  local forgotten = state.lapses:gt(0)
  local never_right = state.right:either(forgotten):invert()
  local kept = never_right:either(state.lapses:top(ctx:share(p.top, ctx.samples), forgotten))
  local rest = kept:invert()
  return ctx:keep(kept:either(rest:sample(ctx:share(p.revisit, rest:count())))):at_least(1)
end

return policy
