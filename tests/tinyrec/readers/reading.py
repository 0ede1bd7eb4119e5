"""Read a file as a build would, and return plain values."""

from tests.jobs import log_format
from tinyrec.readers.clicks import read_clicks
from tinyrec.readers.pieces import cut
from tinyrec.readers.report import PieceReport, merge_reports


def read(path, content=None, piece_bytes=1 << 30, kind=0, **settings):
    """Return sorted (user, shop, item, seconds) tuples of one kind of event, and the report."""
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    log = log_format(**settings)
    clicks, reports = [], []
    layouts = log.layouts_of([path]).items()
    for piece in (piece for name, layout in layouts for piece in cut(name, layout, piece_bytes)):
        reports.append(
            PieceReport(path=piece.path.removeprefix(f"{path.parent}/"), start=piece.start)
        )
        for table in read_clicks(piece, log, reports[-1], lambda _: None):
            rows = [row for row in table.to_pylist() if log.kinds[row["event"]] == kind]
            clicks += [(r["user"], r.get("shop", "0"), r["item"], r["time"] / 1e6) for r in rows]
    return sorted(clicks), merge_reports(reversed(reports))


def places(findings):
    return {reason: [e.line for e in finding.examples] for reason, finding in findings.items()}
