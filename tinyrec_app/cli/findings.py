"""The parts of a summary that every load has: what was left out or doubted, and where it went."""

from collections.abc import Sequence

from tinyrec.readers.clicks import NOT_A_CLICK
from tinyrec.readers.event_fields import OTHER_EVENT
from tinyrec.readers.report import Finding, count_line, describe
from tinyrec.readers.sales import NOT_A_SALE
from tinyrec_app.cli.output import printable


def finding_sections(bad: dict[str, Finding], doubts: dict[str, Finding]) -> dict[str, list[str]]:
    return {"Skipped as bad": describe(bad), "Used, but worth a look": describe(doubts)}


def records_left_out(counts: dict[str, int], other_events: Sequence[str] = ()) -> list[str]:
    events = f" ({', '.join(map(printable, other_events))})"
    details = dict.fromkeys((NOT_A_CLICK, NOT_A_SALE, OTHER_EVENT), events)
    return [
        count_line(count, f"records: {reason}{details.get(reason, '')}")
        for reason, count in counts.items()
    ]


def in_sections(lines: list[str], sections: dict[str, list[str]]) -> str:
    """An empty section is left out."""
    rest = [
        line for title, section in sections.items() if section for line in ("", title, *section)
    ]
    return "\n".join([*lines, *rest])


def where_stored(database: str, load: int | None) -> str:
    return f"Stored in {database}. To take it back: tinyrec loads undo {load}"
