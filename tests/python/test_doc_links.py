"""Follows the relative links of every Markdown file, and each mention of a page in other files."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
FENCED = re.compile(r"^ *```.*?^ *```$", re.DOTALL | re.MULTILINE)


def anchors(page):
    """The anchors that GitHub gives to a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def dead_links(file, root):
    text = file.read_text(errors="replace")
    links = [(root, link) for link in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", text)]
    if file.suffix == ".md":
        prose = re.sub(r"`[^`\n]*`", "", FENCED.sub("", text))
        links += [(file.parent, link) for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", prose)]
    for folder, link in links:
        path, _, anchor = link.partition("#")
        target = folder / path if path else file
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{file.relative_to(root)}: {link}"


def test_every_link_leads_somewhere():
    listed = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    files = [ROOT / name for name in listed.split("\0") if (ROOT / name).is_file()]
    assert ROOT / "README.md" in files
    dead = [link for file in files for link in dead_links(file, ROOT)]
    assert not dead, "\n".join(dead)


def test_dead_links_are_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text(
        "## `One`, two\n```sh\n# three\n```\n"
        "[a](#one-two) [b](a.md#three) [c](b.md) [d](https://example.org) `e[0](f)`\n"
    )
    assert list(dead_links(page, tmp_path)) == ["a.md: a.md#three", "a.md: b.md"]

    source, mention = tmp_path / "a.c", Path("docs", "b.md")
    source.write_text(f"/* See {mention}. */")
    assert list(dead_links(source, tmp_path)) == [f"a.c: {mention}"]
