import shlex
from pathlib import Path

import pytest
from driver import heavy_tailed, plan, refusal, run


def test_the_starter_prunes_and_passes_the_strict_check():
    run("new", "mine")
    assert len(plan("mine.lua", heavy_tailed(1000)).ids) < 700
    assert run("check", "mine.lua", "--strict").stdout.endswith("passed: 0 errors, 0 warnings\n")


def test_it_may_start_from_another_policy():
    run("new", "mine.lua", "--from", "seta")
    original = Path(__file__).parents[2] / "policies/seta.lua"
    assert Path("mine.lua").read_text() == original.read_text()
    assert "did you mean 'seta'?" in refusal("new", "other", "--from", "setta")
    assert not Path("other.lua").exists()


def test_nothing_is_ever_replaced():
    Path("mine.lua").write_text("precious")
    Path("link.lua").symlink_to("absent")
    for name in ("mine", "mine.lua", "link"):
        assert "exists already" in refusal("new", name)
    assert Path("mine.lua").read_text() == "precious"
    assert not Path("absent").exists()


@pytest.mark.parametrize("name", ["two words", "it's $(x)", "]] %s --[[", "-f", "full", "größe"])
def test_an_odd_name_gives_a_command_that_can_be_pasted(name):
    advice = run("new", "--", name).stdout.splitlines()[-1]
    program, *words = shlex.split(advice)
    assert program == "billhook"
    assert [path.name for path in Path().iterdir()] == [f"{name}.lua"] == [Path(words[1]).name]
    run(*words, "--case", "ordinary")


def test_control_codes_in_a_name_do_not_reach_the_terminal():
    name = "a\x1b[2J.lua"
    shown = run("new", name, "--from=full").stdout + run("check", name, "--epochs=3").stdout
    assert "\x1b" not in shown
    assert "a\\x1b[2J.lua: warning" in shown


def test_what_names_no_file_is_refused():
    for words in ([""], ["folder/"], [".."], ["mine", "-o", "mine.lua"]):
        refusal("new", *words, status=2)
    assert "cannot write absent/mine.lua" in refusal("new", "absent/mine")
    assert not list(Path().iterdir())
