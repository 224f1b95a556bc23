"""The manual's links lead somewhere, and it names the options that the commands have."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SOURCES = ["benchmarks", "codegen", "include", "lib", "passes", "tools"]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


def test_links_resolve():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((.*?)\)", prose_of(page))]
    for folder in SOURCES:
        for source in (ROOT / folder).rglob("*"):
            if source.suffix in (".cpp", ".h", ".td", ".py"):
                cited = re.findall(r"docs/[\w-]+\.md", source.read_text())
                links += [(ROOT / "README.md", link) for link in cited]
    assert len(links) > len(PAGES)
    local = [(page, link) for page, link in links if "://" not in link]
    assert [(page.name, link) for page, link in local if not resolves(page, link)] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_every_option_is_described(rocm_graph):
    def listed(pattern, *command):
        return set(re.findall(rf"(?m)^  ({pattern}) ", rocm_graph(*command, "--help").stdout))

    # synthesize belongs to the Python package.
    commands = listed(r"\w+") - {"synthesize"}
    options = {option for name in commands for option in listed(r"--[\w-]+", name)}
    assert "--target" in options
    manual = "".join(page.read_text() for page in PAGES)
    assert options - set(re.findall(r"--[\w-]+", manual)) == set()
