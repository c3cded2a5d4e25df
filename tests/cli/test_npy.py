"""Reading .npy files."""

import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from driver import BILLHOOK, SHOW_SCORES, parse_plan, refusal, run, script

FILE = Path("losses.npy")
COMMAND = ["plan", "full", "--losses", FILE]
VALUES = np.float32([1.5, 2.5, 3.5])


def as_bytes(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def with_header(text):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + VALUES.tobytes()


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


def scores_of(content, *flags, body=SHOW_SCORES):
    FILE.write_bytes(content)
    plan = parse_plan(run("plan", script(body), "--losses", FILE, *flags).stdout)
    return plan.weights[np.argsort(plan.ids)]


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)], ids=str)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "<g", ">g"])
def test_every_layout_gives_the_same_values(dtype, order, version):
    table = np.random.default_rng(0).uniform(0.1, 9, (3, 50)).astype(dtype, order)
    expected = table[1].astype(np.float32)
    assert np.array_equal(scores_of(as_bytes(table, version), "--row=2"), expected)
    assert np.array_equal(scores_of(as_bytes(table[1], version)), expected)


def test_every_float16():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    exact = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
    # Weights are positive, so this maps the negative values apart from the others.
    body = "local s = ctx.score; return ctx:all():weigh((s:clamp(0, 1e9) * 3 - s + 1e-9):fill(7))"
    expected = np.nan_to_num(np.maximum(exact, 0) * 3 - exact + 1e-9, nan=7)
    np.testing.assert_allclose(scores_of(as_bytes(values), body=body), expected, rtol=1e-6)


def test_a_float64_beyond_float32_is_missing():
    assert list(scores_of(as_bytes(np.float64([1e300, 5])))) == [1, 5]


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(3,),"fortran_order":False,"descr":"<f4"}',
        "{'descr': '=f4', 'fortran_order': True, 'shape': (1L, 3L), }\n",
        " {\n\t'descr' : 'f4' , 'fortran_order' : False , 'shape' : ( 3 , ) }",
    ],
)
def test_headers_that_other_programs_write(header):
    assert np.array_equal(scores_of(with_header(header)), VALUES)


def test_bytes_after_the_array_get_a_warning():
    FILE.write_bytes(as_bytes(VALUES) + bytes(9))
    assert "warning: losses.npy has 9 bytes after its array" in run(*COMMAND).stderr


@pytest.mark.parametrize(
    "save",
    [
        as_bytes,
        lambda array: as_bytes(np.asfortranarray(array)),
        lambda array: json.dumps(array.tolist()).encode(),
    ],
    ids=["C", "Fortran", "JSON"],
)
class TestShapes:
    def test_a_column_is_a_value_for_each_sample(self, save):
        column = np.float32([[4], [5], [6]])
        assert scores_of(save(column)).tolist() == [4, 5, 6]
        assert '"kept": 3' in run("replay", *COMMAND[1:], "--epochs=3").stdout
        assert len(run("pack", FILE, "--max-tokens=9").stdout.splitlines()) == 1 + 3
        assert scores_of(save(column), "--samples=1", "--row=2").tolist() == [5]

    def test_more_epochs_than_samples_may_be_the_wrong_way_round(self, save):
        tall = np.arange(1, 11, dtype=np.float32).reshape(5, 2)
        assert scores_of(save(tall), "--samples=2", "--row=2").tolist() == [3, 4]
        for words in (COMMAND, [*COMMAND, "--row=1"], ["replay", *COMMAND[1:], "--epochs=2"]):
            assert "its shape, (5, 2), would be 5 epochs of 2 samples" in refusal(*words)
        assert '"kept": 2' in run("replay", *COMMAND[1:], "--epochs=5").stdout


BAD_FILES = {
    "empty": (b"", "the file is empty"),
    "binary": (bytes(30), "neither a .npy file nor text"),
    "zip": (b"PK\3\4" + bytes(30), "zip archive"),
    "version": (b"\x93NUMPY\4\0" + as_bytes(VALUES)[8:], "version 4.0"),
    "two arrays": (as_bytes(VALUES) * 2, "it holds several arrays"),
    "cut data": (as_bytes(VALUES)[:-1], "cut short: it holds 11 of the array's 12 bytes"),
    "integers": (as_bytes(np.arange(3, dtype="<i8")), "dtype is '<i8'"),
    "complex": (as_bytes(VALUES.astype("<c8")), "dtype is '<c8'"),
    "objects": (as_bytes(VALUES.astype(object)), "dtype is '|O'"),
    "records": (as_bytes(np.zeros(3, [("loss", "f4")])), "dtype has fields"),
    "0-D": (as_bytes(np.array(1.0)), "is 0-D"),
    "3-D": (as_bytes(np.ones((2, 2, 2))), "is 3-D"),
    "no samples": (as_bytes(np.ones(0)), "zero samples"),
    "empty rows": (as_bytes(np.ones((4, 0))), "zero samples"),
    "no rows": (as_bytes(np.ones((0, 4))), "zero rows"),
    "huge header": (b"\x93NUMPY\2\0\xff\xff\xff\xff{}", "header claims 4294967295 bytes"),
    "huge shape": (with_shape((10**15,)), "cut short"),
    "size wraps": (with_shape((2**62 + 3,)), "too large"),
    "product wraps": (with_shape((2**32, 2**32)), "too large"),
    "extent wraps": (with_shape((2**64 + 3,)), "malformed"),
    "negative": (with_shape((-3,)), "malformed"),
    "fraction": (with_shape((3.0,)), "malformed"),
    "repeated key": (with_shape("(3,), 'shape': (3,)"), "malformed"),
    "unknown key": (with_shape("(3,), 'more': True"), "malformed"),
    "after the dict": (with_shape("(3,)} {"), "malformed"),
    "open string": (with_header("{'descr"), "malformed"),
    "long string": (with_header("{'descr': '" + "f" * 1000 + "'}"), "malformed"),
    "no dict": (with_header(""), "malformed near byte 10"),
    "missing key": (with_header("{'descr': '<f4', 'shape': (3,)}"), "lacks"),
}


@pytest.mark.parametrize(("content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_refused_with_the_cause(content, cause):
    FILE.write_bytes(content)
    message = refusal(*COMMAND)
    assert "cannot read losses.npy: " in message
    assert cause in message


@pytest.mark.parametrize("version", [(1, 0), (2, 0)], ids=str)
def test_a_file_cut_anywhere(version):
    content = as_bytes(VALUES, version)
    for length in range(1, len(content)):
        FILE.write_bytes(content[:length])
        assert "cut short" in refusal(*COMMAND)


def test_a_damaged_header_is_read_or_refused():
    random = np.random.default_rng(0)
    for _ in range(200):
        content = bytearray(as_bytes(VALUES))
        content[random.integers(6, 70)] = random.choice(list(b"\0\xff'\"(){}[],:09 "))
        FILE.write_bytes(content)
        result = subprocess.run([BILLHOOK, *COMMAND], capture_output=True, text=True, timeout=60)
        refused = result.stderr.startswith("billhook: cannot read losses.npy: ")
        assert result.returncode == (1 if refused else 0), bytes(content)


@pytest.mark.parametrize(
    ("make", "cause"),
    [(lambda _: None, "No such file"), (Path.mkdir, "is a folder"), (os.mkfifo, "is a pipe")],
)
def test_what_is_no_file(make, cause):
    make(FILE)
    assert cause in refusal(*COMMAND)
