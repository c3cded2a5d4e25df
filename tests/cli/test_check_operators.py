"""The warnings of Lua's operators on masks and columns."""

import re
from pathlib import Path

import pytest
from driver import run

HEAD = """local policy = { params = { on = { default = true }, cap = { min = 1 } } }
function policy.plan(ctx, p)
local score, easy, seen, state, x = ctx.score, ctx.score:lt(1), ctx.seen, ctx.state
"""
TAIL = "\nreturn ctx:all() end return policy"

# A line, and a part of what it must be told.
MISTAKES = {
    "x = easy and seen": "a:both(b)",
    "x = easy or seen": "a:either(b)",
    "x = not easy": "mask:invert()",
    "x = not score": "column:eq(0)",
    "x = score or 0": "a:fill(b)",
    "x = score and easy": "a:ne(0):both(b)",
    "x = score == 0": "column:eq(x)",
    "x = 0 == score * 2 + 1": "column:eq(x)",
    "x = -score ^ 2 ~= 0": "column:ne(x)",
    "x = ctx.columns.label == 3": "column:eq(x)",
    "x = easy == seen": "for two masks",
    "x = easy == false": "mask:invert()",
    "x = state.last ~= easy state.last = easy": "where two masks differ",
    "x = score:gt(1) and 2 or 1": "a:where(x, y)",
    "x = p.on and easy and seen": "a:both(b)",
    "x = not (p.on and easy)": "mask:invert()",
    "if easy then x = 1 end": "mask:count() > 0",
    "if p.on and score then x = 1 end": "column:count() > 0",
    "if not p.on then x = 1 elseif easy then x = 2 end": "mask:count() > 0",
    "repeat until easy": "mask:count() > 0",
    "while easy do break end": "mask:count() > 0",
    "x = (function(a, b) return a or b end)(easy, seen)": "a:either(b)",
    "x = { [1] = { easy } } x = x[1][1] and seen": "a:both(b)",
    "x = ctx:keep(ctx.seen or ctx.trained)": "a:either(b)",
    "x = easy x = x or seen": "a:either(b)",
    "x = ctx.epoch == 12 and (easy or seen)": "a:either(b)",
    "x = ctx.samples == 1 and (easy or seen)": "a:either(b)",
    "x = not p.on and (easy or seen)": "a:either(b)",
    "x = ctx.signals.correct and easy": "a:ne(0):both(b), or 'a ~= nil'",
    "x = state.was and score:lt(2) state.was = easy": "a:both(b), or 'a ~= nil'",
    "x = score.clamp(ctx.id, 1)": "write a colon",
    "x = easy.where(seen, 1)": "write a colon",
}

FAIR = r"""
x = p.on and 1 or 2
x = p.cap and score:clamp(0, p.cap) or score
x = state.column or score state.column = score
x = state.deep and state.deep.mask or easy state.deep = { mask = easy, state = state }
if ctx.epoch > 2 then x = state.late or easy end state.late = easy
x = score == nil or nil ~= easy or score == "auto"
if not ctx.columns.label then error("no labels") end
if p.on and ctx.signals.correct then x = 1 end
if ctx.signals.correct and p.on then x = ctx.columns.label and easy or seen end
x = ctx.columns.label and easy:both(ctx.columns.label:eq(1))
local function rare() return ctx.columns.label:eq(9) end x = ctx.columns.label and rare()
x = p.on and score or ctx.id if not x then error("no column") end
x = ctx.samples > 0 and easy or seen
x = (ctx.samples > 0 and easy) or seen
x = ctx.samples < 0 and easy or ctx.samples > 0 and seen or easy
x = easy and easy:count()
x = p.on and easy if x then x = 1 end
x = nil for _ = 1, 3 do x = x and easy:either(x) or seen end
x = p.cap and score or 1 if x == 1 then x = 2 end
x = easy[0] and not seen[0] or score[0] == 1 or easy:count() ~= 0 or #score == 0
x = ctx:all() if x then x = 1 end
x = score.clamp(score, 0, 1) x = ({ clamp = math.min }).clamp(1, 2)
x = "not easy" .. 'easy \' or seen' .. [==[ ]] easy and seen ]==] -- not easy
--[[ x = not easy
]] x = 1e-3 == 0x1p-2 or .5 ~= 1 .. "\
"
for _ = 1, 2 do if x then goto next end x = select("#", (unpack({ 1, 2 }))) ::next:: end
local object = {} function object:same(...) return self == ... end assert(object:same(object))
assert(select("#", not unpack({})) == 1 and (unpack({ 1, 2 }) == 1) == true and 1 < 2 == true)
x = not easy
"""


def warnings(source, encoding="utf-8"):
    Path("policy.lua").write_bytes(source.encode(encoding))
    report = run("check", "policy.lua", "--case=operators").stdout
    found = re.findall(r"^policy.lua:?(\d*): warning: (.*)", report, re.MULTILINE)
    return [(int(line or 0), text) for line, text in found]


def test_each_mistake_is_told_on_its_line_with_what_to_write():
    found = warnings(HEAD + "\n".join(MISTAKES) + TAIL)
    assert [line for line, _ in found] == list(range(4, 4 + len(MISTAKES)))
    for (mistake, advice), (_, text) in zip(MISTAKES.items(), found, strict=True):
        assert advice in text, mistake


@pytest.mark.parametrize(
    ("start", "line_end", "encoding"),
    [("", "\n", "utf-8"), ("#!/bin/lua it's\n", "\r\n", "utf-8-sig"), ("", "\r", "utf-8")],
)
def test_fair_uses_are_left_alone(start, line_end, encoding):
    """The last line is a mistake, to show that all before it ran and were counted."""
    source = start + HEAD + FAIR
    found = warnings((source + TAIL).replace("\n", line_end), encoding)
    assert [line for line, _ in found] == [source.count("\n")]


def test_what_follows_from_an_optional_column_is_optional():
    body = "local label = ctx.columns.label local rare = label and label:eq(9) if rare then end"
    assert warnings(HEAD + body + TAIL) == []


def test_the_warning_comes_with_the_failure_that_it_explains():
    Path("policy.lua").write_text(HEAD + "x = not easy\nctx:keep(x)" + TAIL)
    report = run("check", "policy.lua", status=1).stdout
    assert "policy.lua:4: warning: 'not mask' is always false" in report
    assert "policy.lua:5: error: keep() needs a mask" in report


def test_a_script_too_long_for_its_probes_is_not_passed_in_silence():
    body = "x = x or 1 " * 60000
    [(_, text)] = warnings(HEAD + body + TAIL)
    assert "the operators were not checked" in text
