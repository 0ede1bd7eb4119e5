"""The sections of a summary that list bad and doubtful records."""

from tinyrec.readers.report import Finding, describe


def finding_sections(bad: dict[str, Finding], doubts: dict[str, Finding]) -> dict[str, list[str]]:
    return {"Skipped as bad": describe(bad), "Used, but worth a look": describe(doubts)}


def in_sections(lines: list[str], sections: dict[str, list[str]]) -> str:
    """An empty section is left out."""
    rest = [
        line for title, section in sections.items() if section for line in ("", title, *section)
    ]
    return "\n".join([*lines, *rest])
