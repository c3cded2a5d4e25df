"""The report in headless Chromium: its layout, and its script."""

import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from driver import run
from pages import HOSTILE, RELEASED_LOG, hostile_log

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")

# A headless window cannot be as narrow as a phone, but a frame can.
FRAME = """<!doctype html><meta charset="utf-8"><pre></pre>
<iframe style="width: {width}px; height: 800px" srcdoc="{page}" onload="{probe}"></iframe>
"""

PROBE = """
const page = this.contentDocument;
const tip = () => Array.from(page.querySelectorAll(".tip b, .tip span"), (e) => e.textContent);
function plotOf(title) {
  const heading = [...page.querySelectorAll("h4")].find((e) => e.textContent === title);
  return heading.closest("figure").querySelector(".plot");
}
function hover(plot, share) {
  const box = plot.getBoundingClientRect();
  const place = { clientX: box.left + share * box.width, clientY: box.top, bubbles: true };
  plot.dispatchEvent(new PointerEvent("pointermove", place));
  return tip();
}
function press(plot, times) {
  while (times--) plot.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
  return tip();
}
document.querySelector("pre").textContent = JSON.stringify({
  hovered: hover(plotOf("Samples kept and saved"), 4.5 / 8),
  pressed: press(plotOf("cut"), 2),
  hostile: hover(plotOf(page.title), 1),
  hidden: page.querySelector(".runs").scrollWidth - page.querySelector(".runs").clientWidth,
  images: page.images.length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
});
"""


@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_fits_and_tells_its_values(width):
    start = {"event": "start", "policy": "/policies" * 20 + "/my.lua"}
    Path("long.jsonl").write_text(json.dumps(start) + "\n")
    page = run("report", RELEASED_LOG, hostile_log(), "long.jsonl", "--title", HOSTILE).stdout
    frame = FRAME.format(width=width, page=html.escape(page), probe=html.escape(PROBE))
    Path("frame.html").write_text(frame)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = ["chromium", *flags, "--user-data-dir=profile", Path("frame.html").resolve().as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    assert json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dom)[1])) == {
        "hovered": ["epoch: 5", "saved", "42 (42%)", "kept", "58 (58%)"],
        "pressed": ["epoch: 2", "cut", "0.2"],
        "hostile": ["samples trained: 50", HOSTILE, "0.5"],
        "hidden": 0,
        "images": 0,
        "overflow": 0,
    }
