"""Reading losses from text and JSON, however they were saved."""

import csv
import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from driver import BILLHOOK, SHOW_SCORES, heavy_tailed, parse_plan, refusal, run, saved, script

FILE = Path("losses.txt")
LOSSES = [0.5, 1.25, 3.0]
CLEAN = "id,loss\n0,0.5\n1,1.25\n2,3\n"
LIMIT = 2**24


def write(content):
    FILE.write_bytes(content if isinstance(content, bytes) else content.encode())
    return FILE


def show(content, *flags, body=SHOW_SCORES):
    return run("plan", script(body), "--losses", write(content), *flags)


def by_id(result):
    return {
        name: float(weight) for name, weight in list(csv.reader(io.StringIO(result.stdout)))[1:]
    }


def in_order(result):
    plan = parse_plan(result.stdout)
    return plan.weights[np.argsort(plan.ids)].tolist()


def refused(content, *flags):
    message = refusal("plan", "full", "--losses", write(content), *flags)
    assert f"cannot read {FILE}: " in message
    return message


SAME = {
    "clean": CLEAN,
    "no ids": "loss\n0.5\n1.25\n3",
    "numbers": "0.5\n1.25\n3\n\n\n",
    "numbers with commas": "0,5\n1,25\n3\n",
    "numbers under a comment": "# loss per sample, run 3\n5e-1\n+1.25\n3.\n",
    "a line of spaces": "0.5\n  \n1.25\n3\n",
    "double spaced": "loss\r\r\n0.5\r\r\n1.25\r\r\n3\r\r\n",
    "score": "Score\n.5\n1.25\n3\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  id   loss\n   0   0.5\n   1\t1.25  \n   2   3\n",
    "savetxt": "# id loss\n0.0e+00 5.0e-01\n1.0e+00 1.25e+00\n2.0e+00 3.0e+00\n",
    "markdown": "| id | loss |\n|---|---|\n| 0 | 0.5 |\n| 1 | 1.25 |\n| 2 | 3 |\n",
    "decimal commas": "sep=;\nid;loss\n0;0,5\n1;1,250\n2;3\n",
    "quoted decimal commas": 'id,loss\n0,"0,5"\n1,"1,25"\n2,3\n',
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16BE": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "UTF-32": CLEAN.encode("utf-32"),
    "Latin-1": "caf\xe9\nloss,note\n0.5,\xe9\n1.25,\xe8\n3,\n".encode("latin-1"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "case and spaces": " ID ,\xa0Loss \n 0 , 0.5\xa0\n1, 1.25\n2,3 \n",
    "quotes": '"id", "loss"\n"0","0.5"\n"",""\n"1", " 1.25" \n"2","3"\n',
    "text": 'note,loss\n"a, ""b""\nc",0.5\n5" disk,1.25\n"Hi" she said,3\n',
    "empty rows": "\n\nid,loss\n\n0,0.5\n,\n  \n1,1.25\n2,3\n,\n",
    "titles": '[run 3] "Training loss\nloss\nloss,cross-entropy\n2026\n\n' + CLEAN,
    "comments": 'id,loss\n0,0.5\n# a,"b\n#note\n1,1.25\n2,3\n',
    "quotes in comments": 'id,loss\n0,0.5\n# a,"b\n1,1.25\n# c"\n2,3\n',
    "a long preamble": "# a setting\n" * 200 + CLEAN,
    "a title in brackets": "[2026] results\n" + CLEAN,
    "a title in braces": "{'lr': 0.1}\n" + CLEAN,
    "a title in JSON": '{"lr": 0.1}\n\n' + CLEAN,
    "joined with BOMs": "\ufeffid,loss\n2,3\n\ufeffid,loss\n0,0.5\n1,1.25\n",
    "trailing separators": "id,loss,\n0,0.5,\n1,1.25\n2,3,,\n",
    "a class named loss": "result,score\nloss,0.5\nwin,1.25\nloss,3\n",
    "any order": "loss,id\n3,2\n0.5,0\n1.25,1\n",
    "joined": "id,loss\n2,3\nid,loss\n0,0.5\n1,1.25\n",
    "data frame": ",loss\n0,0.5\n1,1.25\n2,3\n",
    "JSON": json.dumps(LOSSES),
    "JSON in UTF-16": json.dumps([LOSSES], indent=1).encode("utf-16"),
    "records": json.dumps([{"Loss": x, "more": [{}], "ID": i} for i, x in enumerate(LOSSES)][::-1]),
    "wrapped records": json.dumps({"loss": 1.58, "data": [{"loss": x} for x in LOSSES]}),
    "columns": json.dumps({"run": "a", "id": [2, 0, 1], "loss": [3, 0.5, 1.25]}),
    "indexed columns": json.dumps({"loss": dict(enumerate(LOSSES))}),
    "batches": '{"id":[2,0],"lr":1,"loss":[3,0.5]}\n{"id":[],"loss":[]}\n{"loss":1.25,"id":1}',
    "JSON Lines": '{"id":1,"loss":1.25}\r\n\n{"l\\u006fss":"0.5","id":"0"}\n{"id":2.0,"loss":3}',
}


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_the_same_losses_however_saved(content):
    result = show(content)
    assert in_order(result) == LOSSES
    assert result.stderr == ""


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("n,Train Loss,loss\n2,3,9\n0,0.5,9\n1,1.25,9", "--loss-column train-loss --id-column N"),
        ("id,epoch,loss\n7,0.1,0.5\n7,0.2,1.25\n7,0.3,3", "--id-column none --epoch-column none"),
        (CLEAN.replace(",", ":"), "--separator :"),
        (CLEAN.replace(",", "\t"), "--separator tab"),
        (CLEAN.encode("utf-16-le"), "--encoding UTF-16LE"),
        ("2;3\n0;0,5\n1;1,25\n", "--header id,loss"),
        ("0,5\n1,25\n3,0\n", "--decimal comma"),
        ("Run 3\n0.5\n1.25\n3\n", "--skip-lines 1"),
        ("// run 3\n[0.5, 1.25, 3]\n", "--skip-lines 1"),
        ('{"lr":1}\n{"loss":0.5}\n{"loss":1.25}\n{"loss":3}\n', "--skip-lines 1"),
        ('["0,5", "1,25", 3]', "--decimal comma"),
    ],
)
def test_flags_say_how_to_read(content, flags):
    assert in_order(show(content, *flags.split())) == LOSSES


def test_a_log_of_batches_reads_as_its_rows():
    losses = heavy_tailed(3, 8).astype(float)
    order = np.random.default_rng(0).permutation(8)
    batches = [
        {"epoch": epoch, "id": ids.tolist(), "loss": row[ids].tolist()}
        for epoch, row in enumerate(losses)
        for ids in np.split(order, [3, 6])
    ]
    epochs = [{"loss": row.tolist(), "epoch": epoch} for epoch, row in enumerate(losses)]
    body = "return ctx:all():weigh(ctx.score:fill(1) + 1e-30)"
    expected = run("plan", script(body), "--losses", saved(losses), "--row=2").stdout
    for records in (batches, epochs):
        assert show("\n".join(map(json.dumps, records)), "--row=2", body=body).stdout == expected


def test_token_ids_are_no_batch_of_lengths():
    write('{"id":0,"tokens":[101,7]}\n{"id":1,"tokens":[101,9]}')
    assert "tokens is '[101,7]'" in refusal("pack", FILE, "--max-tokens=200")


def test_skipped_lines_count_in_messages():
    assert "line 4 (row 2): loss is 'x'" in refused("a\nb\n1\nx\n", "--skip-lines=2")
    assert "no rows of values" in refused(CLEAN, "--skip-lines=9")


def test_a_first_line_of_0_is_a_value_or_a_header_as_asked():
    body = "return ctx:all():weigh(ctx.score:fill(0) + 1)"
    assert in_order(show("0\n0.5\n", "--header=loss", body=body)) == [1, 1.5]
    assert in_order(show("0\n0.5\n", "--skip-lines=1", body=body)) == [1.5]


def test_a_mark_that_could_be_either_needs_the_flag():
    content = "id;loss\n0;7\n1;1,250\n2;2,500\n"
    assert "line 3 (row 2): loss is '1,250', whose mark may" in refused(content)
    assert in_order(show(content, "--decimal=comma")) == [7, 1.25, 2.5]
    assert in_order(show(content, "--decimal=point")) == [7, 1250, 2500]


def test_other_columns_settle_the_mark():
    assert in_order(show("a;loss\n0,5;1,250\n")) == [1.25]
    assert in_order(show("a;loss\n0.5;1,250\n")) == [1250]
    body = "return ctx:all():weigh(ctx.columns.a)"
    assert in_order(show("a;loss\n1.250;0,5\n", body=body)) == [1250]
    assert in_order(show("a;loss\n1.250;5\n", body=body)) == [1.25]


@pytest.mark.parametrize("number", ["1,234.5", "1.234,5", "1 234,5", "1\u202f234.5", "1'234.5"])
def test_thousands(number):
    assert in_order(show(f"id;loss\n0;{number}\n")) == [1234.5]


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:.6f}", "{:.9g}", "{:.40f}"])
def test_text_gives_the_plan_of_the_same_array(form):
    texts = [form.format(x) for x in heavy_tailed(3000).astype(float).tolist()]
    body = "return ctx:all():weigh(ctx.score:fill(1) + 1e-30)"
    expected = run("plan", script(body), "--losses", saved(np.float64(texts))).stdout
    assert show("\n".join(texts), body=body).stdout == expected


@pytest.mark.parametrize(
    "content",
    [
        *(f"id,loss\n0,5\n1,{word}\n2,3\n" for word in ["", " ", "NaN", "NA", "#N/A", "-inf"]),
        'loss\n5\n""\n3\n',
        "[5, null, 3]",
        "[5, NaN, 3]",
        '{"loss":5}\n{"loss":null}\n{"loss":3}',
        '{"id":0,"loss":5}\n{"id":1}\n{"id":2,"loss":3}',
    ],
)
def test_an_empty_loss_is_missing(content):
    result = show(content)
    assert in_order(result) == [5, 1, 3]
    assert "missing, and there are 1" in result.stderr


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("a,loss\n1,0.5\n,\n1,1.25\n1,3\n", "line 3 is empty"),
        (",loss\n1,0.5\n2,1.25\n3,3\n", "give --id-column column_1"),
        ("sample,loss\nb,0.5\na,1.25\nc,3\n", "give --id-column sample"),
        ("a,loss\nx,0.5\ny,1.25\naverage,3\n", "line 4 is named like a total, but is none"),
        ("a,loss,a\n1,0.5,1\n1,1.25,1\n1,3,1\n", "several columns named 'a'"),
        ("a,loss\n1,0.5\n2,1.25\n3x,3\n", "do not get the column 'a': line 4 has '3x'"),
    ],
)
def test_what_is_doubtful_gets_a_warning(content, warning):
    result = show(content)
    assert in_order(result) == LOSSES
    assert warning in result.stderr


BAD = [
    ("\n \n", "no rows of values"),
    ("id,loss\n", "no rows of values"),
    ("0\n0.5\n1.25\n", "line 1: '0' may be a value or pandas' name for the column"),
    ('{"lr":1}\n{"loss":0.5}', "line 1 (row 1): loss is '', which is missing, so the record may"),
    ("0.5\n\n1.25\n3\n", "line 2: it is empty, and may be a sample whose value is missing"),
    (",loss\n2,0.5\n0,1.25\n1,3\n", "give --id-column column_1, or --id-column none"),
    ('{"loss": {"2": 0.5, "0": 1.25, "1": 3}}', "give --id-column index"),
    ("a,loss\nx,0.5\ny,1.25\nTotal,1.75\n", "line 4 (row 3): loss is '1.75', which is the total"),
    ("id,loss\nx,0.5\ny,1.25\nAverage,0.88\n", "'0.88', which is the total or average"),
    ("epoch,loss\n1,2.3\n2,1.9\n", "would be 2 epochs of 1 sample; if that is meant"),
    ("[]", "no rows of values"),
    ("id,acc\n0,1\n", "line 1: no column is named 'loss' or 'score' in 'id,acc'"),
    ("0,0.5\n1,0.2\n", "name its columns with --header"),
    ("oops\n0.5\n0.2\n", "line 1: no column is named"),
    ("0,5\n1,25\n2,75\n", "line 1: '0,5' may be one number or two columns"),
    ("loss,score\n1,2\n", "line 1: there is both 'loss' and 'score'; pick one with --loss-column"),
    ("loss,Loss\n1,2\n", "two columns are named 'loss'"),
    ("t\r\nloss\r\n1\r\n0x10\r\n", "line 4 (row 2): loss is '0x10', which is not a number"),
    ("1\n2\n#DIV/0!\n", "line 3 (row 3): loss is '#DIV/0!'"),
    ("loss\n0.5\n0,25\n", "line 3 (row 2): loss is '0,25', whose decimal mark differs"),
    ("id,loss\n0,0,5\n", "line 2: '0,0,5' has 3 fields, and the table has 2; a comma"),
    ("id,loss\n0,1\n1\n", "line 3: '1' has 1 field,"),
    ('a,loss\nx,1\n"y,2\nz,3\n', "line 3: a quote is opened and never closed"),
    ('a,loss\nx,1\n"y,2\n"z",3\n', "line 3: a quoted field goes on after its closing quote"),
    ("id,loss\n0,1\n1,1\n0,2\n", "line 4 (row 3): id is '0', as on line 2"),
    ("id,epoch,loss\n0,1,1\n0,2,1\n0,1,2\n", "as on line 2 (row 1) in the same epoch"),
    ("id,loss\n0,1\n,1\n", "line 3 (row 2): id is '', which is missing"),
    ("id,loss\na,1\n,1\nb,1\n", "line 3 (row 2): id is '', which is missing"),
    ("id,loss\n0,1\n1,1\nTotal,5\n", "id is 'Total', which is not a number"),
    ("id,loss\n0,1\n-1,1\n", "which is negative"),
    ("epoch,loss\n0.5,1\n", "epoch is '0.5', which is not a whole number"),
    ("epoch,loss\n1,1\n1,1\n2,1\n", "line 4 (row 3): epoch is '2', which has 1 rows"),
    ('{"loss":1}\n{"loss":', "line 2: the JSON is cut short"),
    ("[1,\n2,\n3", "line 3: the JSON is cut short"),
    ('{"loss":[1]}\n{"loss":[2]}', "line 1: 'loss' is an array, and no ids or epoch"),
    ('{"id":0,"loss":1}\n{"id":[1],"loss":[2,3]}', "line 2: 'id' has 1 values, and 'loss' has 2"),
    ('{"id":0,"loss":[1,2]}\n{"id":1,"loss":[3]}', "id is '0', as on line 1"),
    ('{"id":0,"loss":1}\n{"id":[1],"loss":[2', "line 2: the JSON is cut short"),
    ("[[]]", "line 1: an array has no values"),
    ('["0,5"]', "which has a decimal comma; if all have, give --decimal comma"),
    ('["1,500", "2,500"]', "whose mark may stand before decimals or between thousands"),
    ("[1,\n2,\n]", "line 3: JSON allows no comma"),
    ("{'loss': 1}", "a name in double quotes"),
    ('{"loss":1,"loss":2}', '"loss" is there twice'),
    ('{"id":0,"loss":1}\n{"loss":2}', "line 2 (row 2): id is '', which is missing"),
    ('[{"acc":1}]', "no column is named 'loss' or 'score' in '{\"acc\":1}'"),
    ('[1, {"loss":1}]', "is not a row like those before it"),
    ("[1, true]", "loss is 'true', which is not a number"),
    ("[[1,2],\n[3]]", "line 2: an array has 1 values, and the one before has 2"),
    ('{"id":[0],"loss":[1,2]}', "'loss' has 2 values, and 'id' has 1"),
    ('{"loss":{"0":1},"a":{"1":1}}', "differ in their index"),
    ('{"a":[{"loss":1}],"b":[{"loss":2}]}', 'both "a" and "b" hold records'),
    ("[" * 129 + "]" * 129, "nested deeper than the limit of 128"),
    ("1\n2\n".encode("utf-16")[:-1], "line 2: it is not valid UTF-16"),
    ("1\n2\n".encode("utf-16-le"), "--encoding UTF-16LE"),
    (b"\x1f\x8b\x08\0", "zcat"),
]


@pytest.mark.parametrize(("content", "cause"), BAD, ids=[cause for _, cause in BAD])
def test_a_bad_file_is_refused_with_the_line_and_cause(content, cause):
    assert cause in refused(content)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--loss-column nll", "no column is named 'nll'"),
        ("--id-column n", "no column 'n' for --id-column"),
        ("--columns label", "no column 'label'"),
        ("--samples 2", "line 4 (row 3): id is '2', but with 2 samples the last id is 1"),
        ("--samples 5 --id-column none", "it has 3 samples, not 5"),
        ("--decimal comma --separator ,", "loss is '0.5', whose decimal mark is not that of"),
        ("--encoding klingon", "'klingon' is not known"),
    ],
)
def test_flags_that_do_not_fit_the_file(flags, cause):
    assert cause in refused(CLEAN, *flags.split())


# ---- Ids, epochs and other columns ---------------------------------------------------------------


@pytest.mark.parametrize(
    "ids",
    [
        ["1", "2", "3"],
        ["5", "70", str(2**53 - 1)],
        ["007", "010", "100"],
        [str(-(2**63)), str(2**62), str(2**62 + 1)],
        ["a b", 'say "hi", twice', "é.png"],
    ],
)
def test_a_plan_shows_the_files_own_ids(ids):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "loss"), *list(zip(ids, LOSSES, strict=True))[::-1]])
    expected = dict(zip(ids, LOSSES, strict=True))
    assert by_id(show(text.getvalue())) == expected
    assert by_id(show(json.dumps({"id": ids, "loss": LOSSES}))) == expected
    body = "return ctx:all():weigh(ctx:column(function(id) return id + 1 end))"
    assert by_id(show(text.getvalue(), body=body)) == dict(zip(ids, [1, 2, 3], strict=True))


def test_an_id_stays_text_in_a_spreadsheet_and_a_terminal():
    shown = by_id(show(json.dumps({"id": ["=1+1", "@a", "b\x1b[2J"], "loss": LOSSES})))
    assert set(shown) == {"'=1+1", "'@a", "b\\x1b[2J"}


def test_gaps_in_the_ids():
    content = "id,loss\n3,7\n0,5\n"
    result = show(content)
    assert by_id(result) == {"0": 5, "3": 7}
    assert "its 2 ids, from 0 to 3" in result.stderr
    assert in_order(show(content, "--samples", 5)) == [5, 1, 1, 7, 1]


def digests(source, policy="infobatch", *flags):
    lines = run("replay", policy, "--losses", source, "--epochs", 5, *flags).stdout.splitlines()
    return [json.loads(line)["digest"] for line in lines]


def test_epochs_in_any_form_replay_as_the_array_does():
    losses = heavy_tailed(3, 200).astype(float)
    expected = digests(saved(losses))
    rows = [(e, i, losses[e, i].item()) for e, i in np.ndindex(losses.shape)]
    assert digests(write("epoch,loss\n" + "".join(f"{e},{x}\n" for e, _, x in rows))) == expected
    rows = [rows[i] for i in np.random.default_rng(0).permutation(len(rows))]
    for content in (
        "epoch,id,loss\n" + "".join(f"{e},{i},{x}\n" for e, i, x in rows),
        "\n".join(json.dumps({"epoch": 2**e, "id": i + 1, "loss": x}) for e, i, x in rows),
        json.dumps(losses.tolist()),
        "\n".join(map(json.dumps, losses.tolist())),
    ):
        assert digests(write(content)) == expected


def test_a_sample_that_an_epoch_lacks_keeps_its_latest_loss():
    content = "id,epoch,loss\n0,1,2\n0,2,3\n0,4,4\n1,1,5\n1,4,\n2,2,7\n"
    results = [show(content, "--row", row) for row in (1, 2, 3)]
    assert list(map(in_order, results)) == [[2, 5, 1], [3, 5, 7], [4, 1, 7]]
    assert "from 1 to 4, count as 1 to 3" in results[0].stderr
    assert "keeps its latest loss" in results[0].stderr


EXTRAS = """id,epoch,loss,Class Name,length,correct
1,1,1,coat,30,True
0,1,1,shoe,20,False
2,1,1,,40,True
0,2,1,shoe,20,True
1,2,1,Coat,,False
2,2,1,,40,True
"""


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("columns.class_name", [1, 0, 8]),
        ("columns.length", [20, 30, 40]),
        ("signals.correct", [1, 0, 1]),
    ],
)
@pytest.mark.parametrize("content", [EXTRAS, EXTRAS.replace("2,2,1,,40,True\n", "")])
def test_other_columns_reach_the_script(content, column, expected):
    body = f"assert(not ctx.columns.correct) return ctx:all():weigh(ctx.{column}:fill(8) + 1)"
    assert in_order(show(content, "--row=2", body=body)) == [x + 1 for x in expected]


def test_columns_picks_among_them():
    body = "assert(ctx.columns.length and not ctx.signals.correct) return ctx:all()"
    show(EXTRAS, "--row=1", "--columns", "Length", body=body)


@pytest.mark.parametrize("flags", [[], ["--shards", 2, "--step-size", 2]])
def test_replay_reports_signals_and_resumes_with_columns(flags):
    policy = script("return ctx:all():weigh(ctx.signals.correct:fill(5) + ctx.columns.length)")
    write(EXTRAS.replace("\n2,1,1,,40,True", "").replace("\n2,2,1,,40,True", ""))
    words = ["replay", policy, "--losses", FILE, "--epochs", 3, "--dump", "plans", *flags]
    run(*words, "--stop-after", 2, "--checkpoint", "run.ckpt")
    run(*words, "--resume", "run.ckpt")
    for epoch, expected in [(1, [25, 35]), (2, [20, 31]), (3, [21, 30])]:
        plan = parse_plan(Path(f"plans/epoch-{epoch}.csv").read_text())
        assert plan.weights.tolist() == [expected[i] for i in plan.ids]


# ---- Streams and limits --------------------------------------------------------------------------


@pytest.mark.parametrize("form", ["npy", "text"])
def test_standard_input(form):
    losses = heavy_tailed(50_000)
    source = Path(saved(losses))
    expected = run("plan", "infobatch", "--losses", source).stdout
    if form == "text":
        source = write("\n".join(map(str, losses.tolist())))
    with source.open() as file, subprocess.Popen(["cat", source], stdout=subprocess.PIPE) as cat:
        for stream in (file, cat.stdout):
            assert run("plan", "infobatch", "--losses", "-", stdin=stream).stdout == expected


def test_a_named_pipe():
    os.mkfifo("pipe")
    with subprocess.Popen(["timeout", "60", "cp", write(CLEAN), "pipe"]):
        assert in_order(run("plan", script(SHOW_SCORES), "--losses", "pipe")) == LOSSES


def test_standard_input_is_not_written_over():
    with write(CLEAN).open() as file:
        run("plan", "full", "--losses", "-", "-o", FILE, stdin=file, status=1)
    assert FILE.read_text() == CLEAN


def test_a_line_without_end_is_refused():
    line = f"tr '\\0' 1 </dev/zero | '{BILLHOOK}' plan full --losses -"
    result = subprocess.run(line, shell=True, capture_output=True, text=True, timeout=60)
    assert "standard input: line 1: it is longer than the limit of 16 MiB" in result.stderr


@pytest.mark.parametrize(
    "make",
    [
        lambda size: "loss,a\n1,b\n2," + "x" * (size - 2) + "\n3,c\n",
        lambda size: (
            'loss,a\n1,b\n2,"' + 'x""\n' * (size // 4 - 2) + "x" * (size % 4 + 4) + '"\n3,c'
        ),
        lambda size: '[{"loss":1},\n\n{"loss":2,"a":"' + "x" * (size - 2) + '"},{"loss":3}]',
    ],
    ids=["plain", "quoted", "JSON"],
)
def test_the_limit_on_length(make):
    assert in_order(show(make(LIMIT - 1))) == [1, 2, 3]
    message = refused(make(LIMIT))
    assert "line 3: " in message
    assert "longer than the limit of 16 MiB" in message


def test_tables_that_would_be_huge_as_a_grid():
    count = 200_000
    names = ",".join(f"c{i}" for i in range(count))
    result = show(f"{names},loss\n" + "".join("1," * count + f"{x}\n" for x in LOSSES))
    assert in_order(result) == LOSSES
    assert "the first 64 other columns" in result.stderr

    diagonal = "id,epoch,loss\n" + "".join(f"{i},{i},2\n" for i in range(count))
    assert in_order(show(diagonal, "--row", count)) == [2] * count
    new_keys = "\n".join(f'{{"loss":2,"k{i}":1}}' for i in range(count // 10))
    assert in_order(show(new_keys)) == [2] * (count // 10)


@pytest.mark.parametrize("separator", [",", "\t"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_rows_of_every_width_are_cut_alike(separator, line_end):
    forms = ("{}", "{} y", '"{}' + separator + '"')
    rows = [("id", "note", "loss")]
    rows += [(str(i), forms[i % 3].format("x" * (i // 3)), str(i + 1)) for i in range(240)]
    text = "".join(separator.join(row) + line_end for row in rows)
    assert in_order(show(text)) == list(range(1, 241))
