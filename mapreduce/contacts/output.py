"""The folder that a contact job leaves for the loader. It lasts only as long as the build."""

import msgspec
from msgspec import Struct, field

from mapreduce.contacts.summary import ContactSummary, ContactTally, summarise, total
from mapreduce.errors import JobError
from mapreduce.hadoop import files
from mapreduce.row_folder import REPORT_PREFIX, RowFolder, Written
from tinyrec.readers.report import Report


class Notes(Struct):
    """What a partition has counted so far. Each round hands it on, and the last writes it."""

    report: Report | None = None
    """In one partition."""
    tally: ContactTally = field(default_factory=ContactTally)
    written: Written = field(default_factory=Written)

    def add(self, more: "Notes") -> None:
        self.report = self.report or more.report
        self.tally = total([self.tally, more.tally])
        self.written.add(more.written)


def open_output(folder: str) -> tuple[RowFolder, ContactSummary]:
    notes = Notes()
    for line in files.read_lines(folder, f"{REPORT_PREFIX}*"):
        notes.add(msgspec.json.decode(line, type=Notes))
    if notes.report is None:
        raise JobError(f"{folder}: the job ended without its report")
    return RowFolder(folder, notes.written), summarise(notes.report, notes.tally)
