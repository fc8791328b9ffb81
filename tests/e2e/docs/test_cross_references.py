"""Every link leads to a page and a heading, and the README leads to every page."""
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/**/*.md")]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for link in re.findall(r"\]\(([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_somewhere():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.is_file() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_names_every_page():
    assert set(PAGES[1:]) <= {target for target, _ in links(PAGES[0])}


def test_the_readmes_figures_are_those_of_the_performance_page():
    rows = re.findall(r"(?m)^\| [^|]+ \| ([^|]+) \| (\d\.\d\d) \|$", prose(PAGES[0]))
    figures = re.findall(r"(?m)^\| [^|]+ \| ([^|]+) \|.*\| (\d\.\d\d) \|$", prose(ROOT / "docs/performance.md"))
    assert rows and set(rows) <= set(figures)
