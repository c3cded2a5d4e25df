"""What `billhook report` draws of a pruner's runs."""

import re
from pathlib import Path

import numpy as np
import pytest
from driver import heavy_tailed, run, saved
from pages import HOSTILE, RELEASED_LOG, event, hostile_log, log, planned, report, start, value


def replayed(policy, *flags, epochs=4, to="events.jsonl"):
    run("replay", policy, "--losses", "losses.npy", "--epochs", epochs, "--events", to, *flags)
    return to


@pytest.fixture(autouse=True)
def _losses(_own_folder):
    saved(heavy_tailed(100))


def test_the_setting_stands_beside_the_real_saving():
    saved(np.repeat([0.0, 1.0], [60, 40]))
    page = report(replayed("infobatch", "--set", "ratio=0.5", epochs=8))
    assert page.facts() == {
        "Setting": "delta=0.875, ratio=0.5",
        "Saved in pruned epochs": "30%",
        "Really saved": "22.5%",  # the first and the last epoch train on all
        "Samples trained": "620",
        "Epochs": "8",
    }
    bars = page.lines("Samples kept and saved")
    assert (bars["kept"]["2"], bars["saved"]["2"]) == ("70 (70%)", "30 (30%)")
    weights = {label: line["2"] for label, line in page.lines("Weights").items()}
    assert weights == {"smallest": "1", "mean": "1.429", "largest": "2"}


def test_scores_and_coverage_belong_to_the_epoch_that_ended():
    saved(np.arange(101) * np.array([[4], [2], [1]], np.float32))
    scores = report(replayed("full", epochs=3)).lines("Scores")
    assert scores["median"] == {"1": "200", "2": "100", "3": "50"}
    assert (scores["5 to 95%"]["3"], scores["25 to 75%"]["3"]) == ("5 to 95", "25 to 75")

    saved(heavy_tailed(100))
    page = report(replayed("random", "--set", "ratio=0.8", to="random.jsonl"))
    assert page.lines("Coverage")["trained at least once"]["1"] == "20%"
    assert page.lines("Longest rest")["Longest rest"]["4"] == "4"


def test_a_log_of_the_first_release_is_drawn_whole():
    page = report(RELEASED_LOG)
    assert page.run_names() == ["mine.lua"]
    assert "1 line could not be read" in page.all("header")[0].text
    assert list(page.lines("Samples kept and saved")["kept"]) == list("12345678")
    assert page.lines("cut")["cut"]["5"] == "0.5"
    assert page.rows("Share kept by class")["0"][4:6] == ["epoch 5: 0%", "epoch 6: 100%"]
    assert [notice[:2] for notice in page.notices()] == [
        ("resume", "epoch 2"),
        ("refusal", "epoch 4"),
        ("reload", "epoch 5"),
        ("warning", "epoch 5"),
        ("fallback", "epoch 6"),
        ("reload", "epoch 7"),
    ]
    marks = page.figure("Weights").all(".mark")
    places = [float(re.search(r"[\d.]+", mark.attributes["style"])[0]) for mark in marks]
    assert places == pytest.approx([100 * (epoch - 1) / 7 for epoch in (2, 4, 5, 6, 7)], abs=0.01)
    assert "class 0" in marks[2].children[0].attributes["data-tip"]


def test_points_are_where_the_axes_say():
    events = [value("accuracy", y, 1, x) for x, y in [(0, 0.5), (30000, 0.9), (120000, 0.7)]]
    figure = report(log(start(), *events)).figure("accuracy")

    def ticks(axis):
        return {
            each.text: re.search(r"[\d.]+", each.attributes["style"])[0]
            for each in figure.all(axis)
        }

    assert ticks(".y") == {"0.5": "100", "0.6": "75", "0.7": "50", "0.8": "25", "0.9": "0"}
    assert ticks(".x")["60k"] == "50"
    assert figure.all(".spine")[0].attributes["d"] == "M0 100 25 0 100 50"


def test_the_hosts_values_are_compared_by_samples_trained():
    a = log(start(), planned(1), value("accuracy", 0.7, 1, 50), name="a.jsonl")
    b = log(start(policy="full"), planned(1, 100), value("accuracy", 0.8, 1, 100), name="b.jsonl")
    page = report(a, b)
    assert page.lines("accuracy") == {"mine": {"50": "0.7"}, "full": {"100": "0.8"}}
    assert page.figure("accuracy").all(".x-label")[0].text == "samples trained"
    last = [td.text for td in page.all("td") if td.attributes["data-column"] == "Last accuracy"]
    assert last == ["0.7", "0.8"]


def test_a_scripts_numbers_flags_tables_and_texts_are_shown():
    logged = {"cut": {"low": 1, "high": 2}, "sizes": [5, 6], "late": True, "phase": "warm"}
    page = report(log(start(), planned(1, log=logged)))
    assert page.lines("cut") == {"cut.low": {"1": "1"}, "cut.high": {"1": "2"}}
    assert page.lines("sizes")["sizes.2"] == {"1": "6"}
    assert page.lines("late") == {"late": {"1": "1"}}
    assert "logged phase as warm" in page.text


def test_runs_are_named_by_what_sets_them_apart_and_seeds_share_a_colour():
    for flags in (["--set=ratio=0.2"], ["--seed=1"], ["--seed=2"]):
        replayed("infobatch", *flags)
    replayed("random")
    page = report("events.jsonl", replayed("random", to="again.jsonl"))
    assert page.run_names() == [
        "infobatch ratio=0.2",
        "infobatch ratio=0.5 seed 1",
        "infobatch ratio=0.5 seed 2",
        "random (events.jsonl)",
        "random (again.jsonl)",
    ]
    figure = page.figure("Samples kept")
    colours = [trace.attributes["class"].split()[1] for trace in figure.all("g")]
    assert colours == ["c0", "c1", "c1", "c2", "c3"]
    assert len(figure.all("li")) == 4
    assert report("events.jsonl", "--last", 1).run_names() == ["random"]


def test_a_resumed_run_is_one_run_although_another_came_between():
    whole = report(replayed("infobatch", to="whole.jsonl"))
    replayed("infobatch", "--stop-after=2", "--checkpoint=run.ckpt")
    replayed("infobatch", "--set=ratio=0.1")
    replayed("infobatch", "--resume=run.ckpt", "--stop-after=3")
    other, resumed = report(replayed("infobatch", "--resume=run.ckpt")).all("details")
    assert resumed.facts() == whole.facts() | {"Notices": "2 resumes "}
    for title in ("Samples kept and saved", "Scores", "Saved so far"):
        assert resumed.lines(title) == whole.lines(title)
    assert [notice[:2] for notice in resumed.notices()] == [("resume", "epoch 2")] * 2
    assert "had reached epoch 3" in resumed.notices()[1][2]
    assert other.notices() == []


def test_what_followed_the_checkpoint_is_dropped_at_a_resume():
    lost = [planned(2), value("accuracy", 0.1, 2, 100), planned(3)]
    resume = [start(), event("resume", epoch=1, kept=50, spent=50), planned(2, 40)]
    page = report(log(start(), planned(1), value("accuracy", 0.6, 1, 50), *lost, *resume))
    assert page.lines("Samples kept and saved")["kept"] == {"1": "50 (50%)", "2": "40 (40%)"}
    assert page.lines("accuracy") == {"accuracy": {"50": "0.6"}}
    assert not page.all(".caution")


def test_two_writers_at_once_get_a_caution():
    page = report(log(start(), start(), planned(1), planned(2), planned(1)))
    assert "two runs wrote to this log at once" in page.all(".caution")[0].text


def test_text_stays_text_and_nothing_is_fetched():
    page = report(hostile_log(), "--title", HOSTILE)
    plain = report(RELEASED_LOG, RELEASED_LOG)
    assert {each.tag for each in page.walk()} - {each.tag for each in plain.walk()} == {"q"}
    assert [each.text for each in page.all("script")] == [plain.all("script")[0].text]
    for each in page.walk():
        assert not [name for name in each.attributes if name == "src" or name.startswith("on")]
        assert each.attributes.get("href", "#").startswith("#")
    assert not re.search(r"url\(|@import", page.all("style")[0].text)

    assert page.all("title")[0].text == page.all("h1")[0].text == HOSTILE
    assert HOSTILE in page.lines(HOSTILE)
    assert HOSTILE in page.rows("Share kept by class")
    assert HOSTILE in page.rows("Share remaining by tensor")
    assert HOSTILE in page.lines("Chance of each source")
    assert re.fullmatch(re.escape(HOSTILE) + r"\\x1b\ufffdw+…", page.notices()[0][2])


def test_a_long_run_gives_a_small_page_that_keeps_its_spike():
    plans = (planned(epoch, 3 if epoch == 54321 else 50) for epoch in range(1, 100001))
    warnings = [event("warning", message="again")] * 5000
    page = report(log(start(), *plans, *warnings))
    kept = page.lines("Samples kept and saved")["kept"]
    assert (kept["1"], kept["54,321"], kept["100,000"]) == ("50 (50%)", "3 (3%)", "50 (50%)")
    assert "4,976 warnings not listed" in page.text
    assert Path("report.html").stat().st_size < 100_000


def test_of_a_thousand_classes_the_extremes_are_shown():
    classes = [[label, (label * 7 + 3) % 1000, 1000] for label in range(1000)]
    page = report(log(start(), *(planned(epoch, classes=classes) for epoch in range(1, 101))))
    rows = list(page.rows("Share kept by class").items())
    assert (rows[0][0], rows[0][1][0]) == ("571", "epoch 1 to 2: 0%")
    assert (rows[-1][0], rows[-1][1][-1]) == ("428", "epoch 99 to 100: 99.9%")
    assert "976 more in between" in page.text
    assert Path("report.html").stat().st_size < 200_000


def test_of_too_many_runs_the_last_are_shown_and_that_is_said():
    log(*(each for seed in range(120) for each in (start(seed=seed), planned(1))))
    assert "the last 100 of 120 runs" in run("report", "events.jsonl").stderr
    assert report("events.jsonl").run_names()[0] == "mine seed 20"
