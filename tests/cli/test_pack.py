"""billhook pack: its inputs, its schedule and its summary."""

import csv
import io
import json
import re
import shlex
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from driver import refusal, run

COUNT = 600
RANKS = 4
_random = np.random.default_rng(0)
TILES = _random.integers(0, 6, COUNT)
TOKENS = 256 * TILES + _random.integers(20, 700, COUNT)
SOURCES = np.repeat(["charts", "docs", "web"], COUNT // 3)
LIMITS = ["--ranks", RANKS, "--max-tokens", 4096, "--max-tiles", 9]


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content)
    return name


def table(*columns, header, name="lengths.csv", separator=","):
    rows = [header.split(), *zip(*columns, strict=True)]
    return write(name, "".join(separator.join(map(str, row)) + "\n" for row in rows))


@pytest.fixture
def lengths():
    return table(SOURCES, TILES, TOKENS, header="source vit_num token_num")


def packs_of(result):
    """The ids in each slot, which is (step, rank) or (step, rank, part)."""
    packs = defaultdict(list)
    for row in csv.DictReader(io.StringIO(result.stdout)):
        sample = int(row.pop("id"))
        packs[tuple(map(int, row.values()))].append(sample)
    assert sorted(i for ids in packs.values() for i in ids) == list(range(COUNT))
    assert list(packs) == sorted(packs)
    return packs


def summary_row(result, name):
    """Packs, steps, mean batch and the three ratios."""
    line = next(line for line in result.stderr.splitlines() if line.startswith(name))
    return [float(word) for word in line.split()[-6:]]


def dist_ratio(packs, values):
    loads = np.reshape([values[ids].sum() for ids in packs.values()], (-1, RANKS))
    peaks = loads.max(axis=1)
    return np.mean((peaks - loads.mean(axis=1)) / np.maximum(peaks, 1))


@pytest.mark.parametrize("order", ["group_random", "random", "length_group"])
@pytest.mark.parametrize("method", ["tight", "isf"])
def test_the_summary_describes_the_schedule(lengths, method, order):
    result = run("pack", lengths, *LIMITS, "--method", method, "--order", order)
    assert result.stdout.startswith("step,rank,id\n")
    packs = packs_of(result)
    assert list(packs) == list(np.ndindex(len(packs) // RANKS, RANKS))
    assert all(TOKENS[ids].sum() <= 4096 and TILES[ids].sum() <= 9 for ids in packs.values())

    count, steps, mean_batch, *ratios = summary_row(result, f"{method}, {order}")
    assert (count, steps) == (len(packs), len(packs) // RANKS)
    assert mean_batch == pytest.approx(COUNT / count, abs=0.005)
    expected = [0, dist_ratio(packs, TILES), dist_ratio(packs, TOKENS)]
    assert ratios == pytest.approx(expected, abs=1e-4)


def test_the_baseline_is_random_padded_batches(lengths):
    flags = ["--ranks", RANKS, "--batch", 5, "--seed", 3]
    padded = run("pack", lengths, *flags, "--method", "padded", "--order", "random")
    batches = TOKENS[list(packs_of(padded).values())]
    baseline = summary_row(
        run("pack", lengths, *flags, "--max-tokens", 4096), "random batches of 5"
    )
    assert baseline == summary_row(padded, "padded")
    assert baseline[3] == pytest.approx(1 - batches.mean() / batches.max(axis=1).mean(), abs=1e-4)


def test_seed_and_epoch(lengths):
    variations = [[], ["--seed=0", "--epoch=1"], ["--seed=1"], ["--epoch=2"]]
    first, *others = (run("pack", lengths, *LIMITS, *flags).stdout for flags in variations)
    assert first == others[0]
    assert len(set(others)) == 3


def test_text_needs_no_tiles_in_any_format():
    np.save("tokens.npy", TOKENS.astype(">u2"))
    files = [
        "tokens.npy",
        write("list.txt", "\n".join(map(str, TOKENS))),
        write("list.json", json.dumps(TOKENS.tolist())),
        write("rows.jsonl", "".join(f'{{"Tokens": {n}, "tiles": 0}}\n' for n in TOKENS)),
        table(
            SOURCES, [f"{n:,}".replace(",", ".") for n in TOKENS], header="a tokens", separator=";"
        ),
    ]
    results = [run("pack", file, "--max-tokens", 2048) for file in files]
    assert len({result.stdout for result in results}) == 1
    assert max(TOKENS[ids].sum() for ids in packs_of(results[0]).values()) == 2048
    assert "does nothing" in run("pack", files[0], *LIMITS).stderr


def test_other_names_and_standard_input(lengths):
    other = Path(table(TOKENS, TILES, header="length images", name="other.tsv", separator="\t"))
    names = ["--token-column", "length", "--tile-column", "images"]
    piped = run("pack", "-", *LIMITS, *names, input=other.read_text())
    assert piped.stdout == run("pack", lengths, *LIMITS).stdout


def test_ids_are_kept_in_any_row_order(lengths):
    order = np.random.default_rng(1).permutation(COUNT)
    ids = [f"s{i:03}" for i in order]
    named = table(ids, TILES[order], TOKENS[order], header="id tiles tokens", name="named.csv")
    expected = re.sub(
        r"\d+$", lambda m: f"s{int(m[0]):03}", run("pack", lengths, *LIMITS).stdout, flags=re.M
    )
    assert run("pack", named, *LIMITS).stdout == expected
    for files in ([named, lengths], [lengths, named]):
        assert "ids needs all samples in one file" in refusal("pack", *files, *LIMITS)


@pytest.fixture
def manifest():
    """In OmniBal's layout."""
    datasets = {}
    for name in np.unique(SOURCES):
        path = f"./data/{name}_token_lengths.json"
        own = name == SOURCES
        pairs = zip(TILES[own].tolist(), TOKENS[own].tolist(), strict=True)
        records = [{"vit_num": v, "token_num": t, "image_flags": v} for v, t in pairs]
        write(f"sft/{path}", json.dumps(records, indent=4))
        datasets[name] = {"token_lengths": path}
    return write("sft/all.json", json.dumps(datasets, indent=4))


@pytest.mark.parametrize("flags", [[], ["--group", "docs=2500,6"]])
def test_a_manifest_and_its_files_are_the_table(lengths, manifest, flags):
    expected = run("pack", lengths, *LIMITS, *flags).stdout
    assert run("pack", manifest, *LIMITS, *flags).stdout == expected
    assert run("pack", *sorted(Path("sft/data").iterdir()), *LIMITS, *flags).stdout == expected
    moved = write("elsewhere/all.json", Path(manifest).read_text())
    assert run("pack", f"../{moved}", *LIMITS, *flags, cwd="sft").stdout == expected


def test_what_is_wrong_with_a_manifest(manifest):
    listed = "sft/data/web_token_lengths.json"
    assert "would be written over" in refusal("pack", manifest, *LIMITS, "-o", listed)
    write(manifest, Path(manifest).read_text().replace('"docs": {', '"a": {},"docs": {'))
    assert '"a" has no token_lengths' in run("pack", manifest, *LIMITS).stderr
    Path(listed).unlink()
    assert "line 9: there is no file ./data/web_" in refusal("pack", manifest, *LIMITS)
    write("loop.json", '{"a": {"token_lengths": "loop.json"}}')
    assert "no column is named 'token_num'" in refusal("pack", "loop.json", *LIMITS)


def test_groups_have_their_own_limits(lengths):
    packs = packs_of(run("pack", lengths, *LIMITS, "--group", "Docs=2000,5", "--group", "web=3000"))
    most = defaultdict(lambda: np.zeros(2))
    for ids in packs.values():
        (source,) = set(SOURCES[ids])
        most[source] = np.maximum(most[source], [TOKENS[ids].sum(), TILES[ids].sum()])
    assert most["docs"][0] <= 2000 < most["web"][0] <= 3000 < most["charts"][0]
    assert most["docs"][1] == 5 < most["web"][1]
    assert "is named 'doc'" in refusal("pack", lengths, *LIMITS, "--group", "doc=9")
    assert "'charts' has no limit" in refusal("pack", lengths, "--group", "docs=2000")


def test_groups_by_file():
    halves = [
        table(half, header="tokens", name=f"{i}.csv") for i, half in enumerate(np.split(TOKENS, 2))
    ]
    packs = packs_of(run("pack", *halves, "--max-tokens", 4096, "--group-by", "file"))
    assert all(max(ids) < COUNT // 2 or min(ids) >= COUNT // 2 for ids in packs.values())


def test_sequence_parallelism(lengths):
    result = run("pack", lengths, *LIMITS, "--parts", 2)
    assert result.stdout.startswith("step,rank,id,part\n")
    packs = packs_of(result)
    assert list(packs) == list(np.ndindex(len(packs) // (2 * RANKS), RANKS, 2))


@pytest.mark.parametrize("flags", [[], ["--group-by", "source"]])
def test_search_tells_the_flags_that_repeat_it(lengths, flags):
    result = run("pack", lengths, "--ranks", RANKS, "--search", "--batch", 6, *flags)
    assert 6 <= COUNT / len(packs_of(result)) <= 7
    found = " ".join(re.findall("found (.*)", result.stderr)).split()
    assert run("pack", lengths, "--ranks", RANKS, *found).stdout == result.stdout
    assert "context length" in refusal("pack", lengths, "--search", "--max-tokens", 1000, *flags)


def test_search_names_groups_as_a_shell_takes_them():
    names = np.repeat(["$(date)", "it's", "two words"], COUNT // 3)
    path = table(names, TOKENS, header="source tokens")
    result = run("pack", path, "--search", "--group-by", "source")
    assert "--group '$(date)'=" in result.stderr
    found = shlex.split(" ".join(re.findall("found (.*)", result.stderr)))
    assert run("pack", path, *found).stdout == result.stdout
    assert "in group '$(date)'" in refusal(
        "pack", path, "--search", "--group-by", "source", "--max-tokens", 1000
    )


def test_oversize_samples_and_empty_slots_are_told():
    result = run("pack", "-", "--ranks", 4, "--max-tokens", 10, input="3\n30\n")
    assert len(result.stdout.splitlines()) == 3
    assert "a pack of their own, and there are 1" in result.stderr
    assert "slots left empty: 2" in result.stderr


@pytest.mark.parametrize("column", ["tokens", "tiles"])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("-5", "negative"),
        ("", "missing"),
        ("nan", "missing"),
        ("many", "not a number"),
        ("2.5", "not a whole number"),
        ("inf", "too large"),
        (str(2**31), "over the limit of 2147483647"),
    ],
)
def test_a_bad_length_is_an_error_with_its_row(column, value, cause):
    rows = [{"tokens": "7", "tiles": "1"}, {"tokens": "7", "tiles": "1", column: value}]
    message = f"(row 2): {column} is '{{}}', which is {cause}"
    text = table(*zip(*(row.values() for row in rows), strict=True), header="tokens tiles")
    assert "line 3 " + message.format(value) in refusal("pack", text, *LIMITS)
    records = write("rows.json", json.dumps(rows))
    assert "line 1 " + message.format(f'"{value}"') in refusal("pack", records, *LIMITS)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('[{"tokens": 5},\n{"tiles": 1}]', "line 2 (row 2): tokens is '', which is missing"),
        ("tokens\n512\n1.000\n", "line 3 (row 2): tokens is '1.000', whose mark may"),
        ("id,tokens\n4,5\n7,5\n4,5\n", "line 4 (row 3): id is '4', as on line 2"),
        ("source,tokens\na,5\n,5\n", "line 3 (row 2): source is '', which is missing"),
        ("[[1, 2], [3, 4]]", "several arrays"),
    ],
)
def test_other_bad_files(content, cause):
    assert cause in refusal("pack", write("bad", content), *LIMITS, "--group-by", "source")


@pytest.mark.parametrize("dtype", ["i1", "<i2", ">i4", "<i8", "f4"])
def test_a_bad_length_in_an_array(dtype):
    np.save("tokens.npy", np.array([3, -2], dtype))
    assert "the length at index 1 is -2," in refusal("pack", "tokens.npy", *LIMITS)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "needs --max-tokens T, or --search"),
        ("--search --max-tiles 9", "--max-tiles does not go with --search"),
        ("--method padded --parts 2", "--parts does not go with --method padded"),
        ("--group a=1 --group-by none", "--group does not go with --group-by none"),
        ("--method best", "--method takes tight, isf or padded, not 'best'"),
        ("--group a=1,x", "--group takes NAME=TOKENS or NAME=TOKENS,TILES"),
        ("--ranks 0", "--ranks takes a whole number from 1"),
    ],
)
def test_wrong_usage(lengths, flags, message):
    assert message in refusal("pack", lengths, *flags.split(), status=2)
