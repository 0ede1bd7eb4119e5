"""Run the mrjob job under mrjob's own local runner, where subprocesses stand in for Hadoop."""

import logging
import shlex
import sys
from pathlib import Path

import msgspec
from mrjob.step import StepFailedException

from hbase_schema.rows import RowBatch
from mapreduce.arrays import BUCKETS
from mapreduce.budget import Budget
from mapreduce.clicks.job import ClickJob, share_out
from mapreduce.clicks.streaming import StreamingClickJob, UnreadableInput, decode_result
from mapreduce.clicks.summary import Summary, summarise
from mapreduce.clicks.tally import Tally, total
from mapreduce.errors import JobError
from mapreduce.packing import Sink
from mapreduce.progress import Progress
from readers.errors import InputError
from readers.pieces import Layout
from readers.report import PieceReport, merge_reports

_LOG_BYTES_PER_BLOCK_BYTE = 2


def run_simulated(
    job: ClickJob,
    layouts: dict[Path, Layout],
    budget: Budget,
    folder: Path,
    sink: Sink,
    progress: Progress,
) -> Summary:
    logging.getLogger("mrjob.conf").setLevel(logging.ERROR)  # it warns of having no settings file
    shares = share_out(layouts, 2 * budget.workers)
    pieces = folder / "pieces.jsonl"
    pieces.write_bytes(msgspec.json.Encoder().encode_lines(shares))
    size = sum(piece.size for share in shares for piece in share)
    partitions = max(3, size // (_LOG_BYTES_PER_BLOCK_BYTE * budget.block_bytes))
    streaming_job = StreamingClickJob(
        [
            *("--no-conf", "--runner", "local", "--no-bootstrap-mrjob"),
            *("--python-bin", f"{shlex.quote(sys.executable)} -P"),
            *("--local-tmp-dir", str(folder.resolve())),
            *("--num-cores", str(budget.workers)),
            *("--job", msgspec.json.encode(job).decode()),
            *("--partitions", str(min(partitions, BUCKETS))),
            *("--block-bytes", str(budget.block_bytes)),
            str(pieces),
        ]
    )
    reports: list[PieceReport] = []
    tallies: list[Tally] = []
    progress.begin("Running under mrjob", 1)
    with streaming_job.make_runner() as runner:
        try:
            runner.run()
        except StepFailedException as error:
            raise JobError(f"mrjob's local runner failed: {error}") from None
        for _, value in streaming_job.parse_output(runner.cat_output()):
            match result := decode_result(value):
                case RowBatch():
                    sink(result)
                case PieceReport():
                    reports.append(result)
                case Tally():
                    tallies.append(result)
                case UnreadableInput():
                    raise InputError(result.message)
    report = merge_reports(reports)
    report.check_bad_share(job.max_bad)
    return summarise(report, total(tallies), job.rules)
