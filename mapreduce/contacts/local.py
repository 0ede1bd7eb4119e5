"""The local driver: a pool of processes, with every shuffle on disk."""

from functools import partial
from pathlib import Path

from mapreduce.budget import Budget
from mapreduce.contacts.block_files import Inbox, Spill
from mapreduce.contacts.job import ContactJob
from mapreduce.contacts.rounds import ROUNDS, Round, block_bytes_for, is_read_after, plan_pass
from mapreduce.contacts.summary import ContactSummary, ContactTally, check_report, summarise, total
from mapreduce.contacts.tweet_map import map_tweets
from mapreduce.inputs import READ_TASKS_PER_WORKER, share_out
from mapreduce.packed_rows import Sink
from mapreduce.workers import (
    CoarseProgress,
    Notify,
    keep_freed_memory,
    receive,
    send_rows,
    start_workers,
)
from tinyrec.readers.layouts import Layout
from tinyrec.readers.pieces import Piece
from tinyrec.readers.progress import Progress
from tinyrec.readers.report import PieceReport, merge_reports

_INPUT_PER_KEPT_BYTE = 16


def run_locally(
    job: ContactJob,
    layouts: dict[str, Layout],
    budget: Budget,
    folder: Path,
    sink: Sink,
    progress: Progress,
) -> ContactSummary:
    """Rows reach `sink` in this process, in no particular order."""
    keep_freed_memory()
    spill, listen = Spill(folder), partial(receive, folder, sink, progress)
    with start_workers(budget.workers) as workers:
        shares = share_out(layouts, READ_TASKS_PER_WORKER * budget.workers)
        size = sum(piece.size for share in shares for piece in share)
        progress.begin("Reading", size)
        read = partial(_read, job, block_bytes_for(size // _INPUT_PER_KEPT_BYTE, budget), spill)
        reports = workers.run([partial(read, share) for share in shares], listen)
        report = merge_reports(piece for pieces in reports for piece in pieces)
        check_report(report, job.max_bad)

        tallies = []
        for number, round_ in enumerate(ROUNDS):
            plan = plan_pass(job, round_, spill, budget)
            progress.begin(round_.stage, len(plan.inboxes))
            tasks = [partial(_reduce, plan.job, round_, inbox, spill) for inbox in plan.inboxes]
            tallies += [plan.tally, *workers.run(tasks, listen)]
            for channel in round_.reads:
                for file in [] if is_read_after(number, channel) else spill.files(channel):
                    Path(file.path).unlink()
    return summarise(report, total(tallies))


def _read(
    job: ContactJob, block_bytes: int, spill: Spill, pieces: list[Piece], notify: Notify
) -> list[PieceReport]:
    return map_tweets(pieces, 0, job, block_bytes, spill.send, CoarseProgress(notify))


def _reduce(
    job: ContactJob, round_: Round, inbox: Inbox, spill: Spill, notify: Notify
) -> ContactTally:
    tally = round_.kernel(job, inbox, spill.send, partial(send_rows, spill.folder, notify))
    notify(1)
    return tally
