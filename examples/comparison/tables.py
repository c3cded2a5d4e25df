"""The results as Markdown, aligned so that it also reads well in a terminal."""

from collections.abc import Sequence
from statistics import mean, stdev

from scipy.stats import ttest_ind_from_stats

from .contest import Contest, Row

HEADINGS = ("Policy", "Normalised", "Accuracy", "vs full", "vs random", "vs unpruned")

LEGEND = """\
Accuracy is in percent: the mean and standard deviation over the seeds.
full:    no pruning, and fewer epochs. The unpruned run has them all.
noise:   the difference is within the noise, by Welch's t-test at 5%. So it shows nothing. Of the
         differences between equally good policies, 1 in 20 is still called better or worse.
either:  the weights' mean was 1 in every plan, so normalize_weights changes nothing, and one run
         stands for both."""

ONE_SEED = "With one seed the noise is unknown, so no difference here shows anything."


def accuracy(percents: Sequence[float]) -> str:
    spread = f" ± {stdev(percents):.2f}" if len(percents) > 1 else ""
    return f"{mean(percents):.2f}{spread}"


def difference(ours: Sequence[float], theirs: Sequence[float]) -> str:
    gain = mean(ours) - mean(theirs)
    if len(ours) < 2:
        return f"{gain:+.2f} ?"
    if stdev(ours) == stdev(theirs) == 0:
        clear = gain != 0
    else:
        summaries = [x for each in (ours, theirs) for x in (mean(each), stdev(each), len(each))]
        clear = ttest_ind_from_stats(*summaries, equal_var=False).pvalue < 0.05
    return f"{gain:+.2f} {'noise' if not clear else 'better' if gain > 0 else 'worse'}"


def _code(text: str) -> str:
    printable = "".join(c if c.isprintable() and c != "`" else "?" for c in text)
    return "`" + printable.replace("|", r"\|") + "`"


def _markdown(lines: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    ruled = [lines[0], ["-" * width for width in widths], *lines[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in ruled)


def table(contest: Contest, unpruned: Row) -> str:
    """The baselines, then the policies from the best down."""
    yardsticks = (contest.full, contest.random, unpruned)
    ranked = sorted(contest.others, key=lambda row: -mean(row.percents))
    lines: list[Sequence[str]] = [HEADINGS]
    for row in (contest.full, contest.random, *ranked):
        gains = ["" if row is y else difference(row.percents, y.percents) for y in yardsticks]
        lines.append([_code(row.label), row.normalize, accuracy(row.percents), *gains])
    samples = contest.full.runs[0].samples
    return f"{100 * contest.save:g}% saved: {samples:,} samples in every run.\n\n{_markdown(lines)}"


def report(contests: Sequence[Contest], unpruned: Row, measure: str) -> str:
    first, last = unpruned.runs[0], unpruned.runs[-1]
    seeds = f"seed {first.seed}" if first is last else f"seeds {first.seed} to {last.seed}"
    return "\n\n".join(
        [
            f"{measure} accuracy, {seeds}. "
            f"Unpruned, on {first.samples:,} samples: {accuracy(unpruned.percents)}.",
            *(table(contest, unpruned) for contest in contests),
            LEGEND,
            *[ONE_SEED] * (first is last),
        ]
    )
