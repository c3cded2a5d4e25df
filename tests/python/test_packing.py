import pickle

import billhook
import numpy as np
import pytest
from billhook import ArgumentError, OrderError, Packer, Pruner

TOKENS = np.random.default_rng(0).integers(1, 200, 500)
TILES = TOKENS // 50


def test_the_ranks_packs_hold_each_sample_once_and_keep_the_limits():
    packing = Packer(TOKENS, TILES, max_tokens=512, max_tiles=8, ranks=3, parts=2).pack()
    packs = [pack.ids for place in np.ndindex(3, 2) for pack in packing.of_rank(*place)]
    assert len(packs) == 6 * len(packing) == packing.packs
    assert sorted(np.concatenate(packs)) == list(range(500))
    assert all(0 < TOKENS[ids].sum() <= 512 and TILES[ids].sum() <= 8 for ids in packs)
    with pytest.raises(ArgumentError, match="rank is out of range"):
        packing.pack(0, 3)


def test_it_packs_the_ids_given_even_if_they_are_none():
    with Packer(TOKENS.tolist(), max_tokens=512) as packer:
        assert sorted(packer.pack(1, range(7, 70)).ids) == list(range(7, 70))
        assert len(packer.pack(1, [])) == 0
        assert packer.pack(1).digest == packer.pack(1).digest != packer.pack(2).digest
        with pytest.raises(TypeError, match="cannot be pickled"):
            pickle.dumps(packer)
    with pytest.raises(OrderError, match="the packer is closed"):
        packer.pack()


def test_groups_have_names_and_limits_of_their_own():
    sources = np.where(np.arange(500) % 2, "web", "books")
    packer = Packer(TOKENS, groups=sources.tolist(), max_tokens={"web": 300, "books": 900})
    fullest = {}
    for ids, _ in packer.pack().of_rank():
        [source] = set(sources[ids])
        fullest[source] = max(fullest.get(source, 0), TOKENS[ids].sum())
    assert fullest == {"web": 300, "books": 900}
    limits = packer.search(4, context=1024)
    assert limits.max_tiles == {"web": 0, "books": 0}
    again = Packer(TOKENS, groups=sources, **limits._asdict()).pack()
    assert again.digest == packer.pack().digest
    assert 4 <= again.mean_batch <= 5
    with pytest.raises(ArgumentError, match="in group 'books'"):
        packer.search(4, context=100)


@pytest.mark.parametrize(
    ("tokens", "settings", "message"),
    [
        ([5, -1], {}, "tokens of sample 1 must be from 0"),
        ([5, 6, None], {}, "tokens of sample 2 must be a length, not None"),
        ([5, np.nan], {}, "sample 1 must be a length, not nan"),
        ([5.0, np.inf], {}, "sample 1 must be a length, not inf"),
        ([5, 2.5], {}, "sample 1 must be a length, not 2.5"),
        ([5, "six"], {}, "sample 1 must be a length, not 'six'"),
        ([5, 10**400], {}, "sample 1 must be a length"),
        (np.array([5, 2**63], np.uint64), {}, "sample 1 must be a length"),
        ([], {}, "number of samples must be from 1"),
        ([[5, 6]], {}, "one dimension"),
        ([[5, 6], [7]], {}, "one value for each sample, not a sequence"),
        ([5, 6], {"groups": [1, np.nan]}, "group of sample 1 is missing"),
        ([5, 6], {"tiles": [1]}, "tokens has 2 values, but tiles has 1"),
        ([5, 6], {"method": "best"}, "one of tight, isf, padded"),
        ([5, 6], {"groups": ["a", None]}, "all names or all numbers"),
        ([5, 6], {"groups": ["a", "b"], "max_tokens": {"a": 9}}, "lacks the group 'b'"),
        ([5, 6], {"groups": ["a", "b"], "max_tiles": {"c": 9}}, "names the group 'c'"),
    ],
)
def test_bad_input_is_named(tokens, settings, message):
    with pytest.raises(ArgumentError, match=message):
        Packer(tokens, **settings)


def test_a_misspelt_setting_is_refused():
    with pytest.raises(TypeError, match="max_token"):
        Packer(TOKENS, max_token=5)


@pytest.mark.parametrize("accumulation", [1, 3])
def test_each_report_moves_every_shards_cursor_by_a_whole_step(accumulation):
    cursors = []
    for shard in range(3):
        pruner = Pruner(500, "full", epochs=1, shard=shard, shards=3)
        pruner.plan()
        packing = pruner.pack(Packer(TOKENS, max_tokens=512, ranks=3))
        cursors.append([])
        for step, (ids, _) in enumerate(packing.of_rank(shard), 1):
            pruner.observe(ids, np.ones(len(ids)), advance=accumulation == 1)
            if step % accumulation == 0 or step == len(packing):
                pruner.advance()
                cursors[-1].append(pruner.stats.cursor)
                assert pruner.stats.cursor == packing.step_offsets[step]
        assert pruner.progress == 1
    assert cursors[0] == cursors[1] == cursors[2]


def test_skipped_thinned_and_repeated_packs_leave_the_cursor_at_the_steps_trained():
    for shard in range(3):
        pruner = Pruner(500, "full", epochs=1, shard=shard, shards=3)
        pruner.plan()
        packing = pruner.pack(Packer(TOKENS, max_tokens=512, ranks=3))
        packs, sizes = [ids for ids, _ in packing.of_rank(shard)], np.diff(packing.step_offsets)
        for ids in (packs[0], packs[0], packs[2][shard:], packs[3][:0], packs[5], packs[4][::-1]):
            pruner.observe(ids, np.ones(len(ids)))
        assert pruner.stats.cursor == sizes[[0, 2, 3, 4, 5]].sum()


def test_a_shard_that_would_miss_packs_is_refused():
    pruner = Pruner(500, "full", epochs=1, shard=0, shards=2)
    pruner.plan()
    with pytest.raises(ArgumentError, match="2 shards, but the packer makes packs for 1"):
        pruner.pack(Packer(TOKENS, max_tokens=512))
    packs = list(pruner.pack(Packer(TOKENS, max_tokens=512, ranks=2)).of_rank(0))

    def train_on_every_other():
        for ids, weights in packs[::2]:
            pruner.observe(ids, weights)

    with pytest.raises(OrderError, match="was the loader sharded again"):
        train_on_every_other()


def test_a_packing_lasts_as_long_as_its_plan():
    pruner, packer = Pruner(500, "infobatch", epochs=8), billhook.Packer(TOKENS, max_tokens=512)
    pruner.score(range(500), TOKENS.astype(float))
    plan = pruner.plan()
    packing = pruner.pack(packer)
    assert pruner.current_packing is packing
    assert sorted(zip(packing.ids, packing.weights, strict=True)) == sorted(
        zip(plan.ids, plan.weights, strict=True)
    )
    assert set(packing.weights) == {1, 2}
    pruner.observe(packing.pack(0).ids, packing.pack(0).weights)
    pruner.load_state_dict(pruner.state_dict())
    assert pruner.current_packing is None
    pruner.plan()
    assert len(pruner.pack(packer)) == len(packing) - 1
    pruner.plan()
    assert pruner.current_packing is None
