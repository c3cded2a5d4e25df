"""Writes event logs, and reads what `billhook report` makes of them."""

import json
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path

from driver import run

RELEASED_LOG = Path(__file__).parents[1] / "data/v1-events.jsonl"
HOSTILE = "</script></style><img src=x onerror=alert(1)>\"'&amp; %s %n"


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        return "".join(each if isinstance(each, str) else each.text for each in self.children)

    def walk(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.walk()

    def all(self, name):
        """The elements below this that have the tag, or with a dot before it, the class."""
        return [
            each
            for each in self.walk()
            if name in (each.tag, *(f".{c}" for c in each.attributes.get("class", "").split()))
        ]

    def figure(self, title):
        return next(each for each in self.all("figure") if each.all("h4")[0].text == title)

    def lines(self, title):
        """What a chart tells the pointer, as {label: {x: y}}."""
        found = {}
        for trace in self.figure(title).all("g"):
            label = f"{trace.attributes['data-label']} {trace.attributes['data-detail']}".strip()
            pairs = trace.all(".spine")[0].attributes["data-values"].split(";")
            found[label] = dict(pair.split("=") for pair in pairs)
        return found

    def rows(self, title):
        """What a heat map tells the pointer, as {label: [cell]}."""
        return {
            row.attributes["data-label"]: [cell.attributes.get("data-tip") for cell in row.children]
            for row in self.figure(title).all(".cells")
        }

    def facts(self):
        return {
            name.text: value.text
            for name, value in zip(self.all("dt"), self.all("dd"), strict=True)
        }

    def notices(self):
        listed = [item for box in self.all(".notices") for item in box.all("li")]
        return [tuple(part.text for part in item.children) for item in listed if item.all("b")]

    def run_names(self):
        return [each.text.strip() for each in self.all("h3")]


class StrictParser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("document", {})]

    def handle_starttag(self, tag, attrs):
        self.open[-1].children.append(made := Element(tag, dict(attrs)))
        if tag != "meta":
            self.open.append(made)

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        self.open[-1].children.append(data)


def parse(text):
    parser = StrictParser()
    parser.feed(text)
    (document,) = parser.open
    return document


def report(*words):
    run("report", *words, "-o", "report.html")
    return parse(Path("report.html").read_text())


def log(*events, name="events.jsonl"):
    Path(name).write_text("".join(json.dumps(event) + "\n" for event in events))
    return name


def event(kind, /, **fields):
    return {"event": kind, **fields}


def start(**fields):
    return event("start", **{"samples": 100, "seed": 0, "policy": "mine", **fields})


def planned(epoch, kept=50, **fields):
    return event("plan", epoch=epoch, kept=kept, selected=kept, spent=kept * (epoch - 1), **fields)


def value(name, number, epoch, spent):
    return event("log", name=name, value=number, epoch=epoch, spent=spent)


def hostile_log():
    """Has the text in every place that text can be."""
    run_of_samples = [
        start(policy=HOSTILE, params={HOSTILE: HOSTILE}, fingerprint=HOSTILE, version=HOSTILE),
        planned(1, log={HOSTILE: 1}, classes=[[HOSTILE, 1, 2]]),
        value(HOSTILE, 0.5, 1, 50),
        event("warning", message=HOSTILE + "\x1b\ud800" + "w" * 5000),
        event("resume", epoch=1, spent=50, path=HOSTILE),
        event("reload", epoch=2, policy=HOSTILE),
        planned(2, log={HOSTILE: HOSTILE}),
    ]
    return log(
        *run_of_samples,
        start(seed=HOSTILE),
        start(),
        event(
            "prune", round=1, share=0.5, tensors=[{"name": HOSTILE, "weights": 2, "remaining": 1}]
        ),
        event("mix_weights", step=0, sources=[{"name": HOSTILE, "chance": 1}]),
        name="<b>&\"'.jsonl",
    )
