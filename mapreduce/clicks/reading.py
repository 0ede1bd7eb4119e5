"""What a job made of its input: the report of its records, and which columns it took for what."""

from msgspec import Struct

from mapreduce.clicks.job import ClickJob
from mapreduce.clicks.summary import Summary, summarise
from mapreduce.clicks.tally import Tally
from readers.clicks import WITHOUT
from readers.mappings import Layouts, describe_mappings, disagreements
from readers.report import Report


class Reading(Struct, frozen=True):
    report: Report
    mappings: list[str]
    hints: list[str]

    @classmethod
    def of(cls, report: Report, layouts: Layouts) -> "Reading":
        return cls(report, describe_mappings(layouts, WITHOUT), disagreements(layouts, WITHOUT))

    def summary(self, tally: Tally, job: ClickJob) -> Summary:
        summary = summarise(self.report, tally, job)
        summary.hints.extend(self.hints)
        return summary
