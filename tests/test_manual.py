"""The manual's reference is that of the code, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

from docs.reference import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "bench/README.md"])


def _prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def _anchors(page):
    headings = re.findall(r"^#+ (.*)", _prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_reference_is_up_to_date():
    assert (ROOT / "docs/reference.md").read_text("utf-8") == reference(), "run scripts/reference"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", _prose(page))
    targets = [(page.parent / path if path else page, anchor) for path, anchor in links]
    broken = [(t, a) for t, a in targets if not t.exists() or (a and a not in _anchors(t))]
    assert broken == []
