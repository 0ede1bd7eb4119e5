"""One round of keeping the live generation fresh: build, if it is time and there is new data.

A generation that was built from files is built again from those files and the database, with its
own settings. If a file is no longer whole, the generation stays.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import msgspec
from msgspec import structs

from hbase_schema.rows import CLICKS
from mapreduce.clicks.job import ClickJob, Inputs
from mapreduce.errors import JobError
from mapreduce.hadoop import files
from tinyrec.people.build_input import stored_position
from tinyrec.readers.errors import InputError
from tinyrec.readers.progress import Progress
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.database.urls import Url
from tinyrec.storage.stores.errors import StoreError
from tinyrec.storage.stores.generations import Generation, Generations, Outcome, Refresh
from tinyrec_app.build import Build, OvertakenError
from tinyrec_app.build_inputs import (
    MOST_FILES_RECORDED,
    BuildInputs,
    catalog_revision,
    informed,
    what_became_of,
)

_WAY_OUT = (
    "Run `tinyrec build --stored` with the files that you want, or `tinyrec build --min-share 0` "
    "to do without them"
)
_LONGEST_MESSAGE = 2000


def inputs_of(generation: Generation) -> Inputs | None:
    return msgspec.convert(generation.settings.get("inputs"), Inputs | None)


def is_from_files(generation: Generation) -> bool:
    return not (inputs := inputs_of(generation)) or bool(inputs.logs or inputs.orders)


@dataclass(frozen=True, kw_only=True)
class Refresher:
    build: Build
    given: BuildInputs
    """If it names no file, those of the live generation are used."""
    database: Url
    every: int
    has_own_settings: bool
    """Otherwise, those of the live generation are used."""
    keeps_running: bool
    progress: Progress
    note: Callable[[str], None]

    def run(self, at_once: bool = False) -> Refresh | None:
        """Nothing, if it is not time yet, as when another process has just had its turn."""
        earlier = None
        ours = Refresh(
            started_at=datetime.now(UTC),
            outcome="running",
            every=self.every,
            has_own_schedule=self.keeps_running,
        )

        def claim(catalog: Generations) -> Generations:
            nonlocal earlier
            earlier = catalog.refresh
            is_due = at_once or catalog.seconds_until_refresh(self.every) <= 0
            return structs.replace(catalog, refresh=ours) if is_due else catalog

        if (catalog := self.build.store.update_catalog(CLICKS, claim)).refresh != ours:
            return None
        try:
            return self._finish(ours, catalog)
        except KeyboardInterrupt:  # which is no failure, and leaves it due
            with suppress(StoreError):
                self._record(earlier)
            raise

    def run_claimed(self) -> Refresh | None:
        """Do the round that a mixer has claimed for this process."""
        catalog = self.build.store.catalog(CLICKS)
        if not (catalog.refresh and catalog.refresh.outcome == "running"):
            return None
        return self._finish(catalog.refresh, catalog)

    def _finish(self, ours: Refresh, catalog: Generations) -> Refresh:
        outcome, message = self._attempt(catalog, ours.is_asked_for)
        ended = structs.replace(
            ours, outcome=outcome, message=message[:_LONGEST_MESSAGE], ended_at=datetime.now(UTC)
        )
        self._record(ended)
        return ended

    def _record(self, refresh: Refresh | None) -> None:
        self.build.store.update_catalog(CLICKS, lambda c: structs.replace(c, refresh=refresh))

    def _attempt(self, catalog: Generations, is_asked_for: bool) -> tuple[Outcome, str]:
        live, names_files = catalog.live, bool(self.given.logs or self.given.orders)
        try:
            if not (self._has_news(catalog) or (is_asked_for and self._is_worth_asking(catalog))):
                return "nothing new", ""
            build, inputs = self.build, self.given
            if live and not names_files and (is_from_files(live) or not self.has_own_settings):
                inputs = self._inputs_again(live)
                job = msgspec.convert(live.settings, ClickJob)
                # The sample must fit in this process's --memory, whatever the last build had.
                rules = structs.replace(job.rules, sample_events=build.job.rules.sample_events)
                build = replace(build, job=structs.replace(job, rules=rules))
            job = informed(build.job, self.database, build.store, self.note)
            generation, summary = replace(build, job=job).run(
                inputs, self.progress, self.note, catalog
            )
        except OvertakenError:
            return "nothing new", "another build came first"
        except InputError as error:
            return "refused" if live or names_files else "too little data", str(error)
        except (DatabaseError, JobError, OSError, StoreError) as error:
            return "failed", str(error)
        clicks = summary.clicks - summary.purchases_as_clicks
        return "built", f"{generation}, from {clicks:,} clicks and {summary.purchases:,} purchases"

    def _has_news(self, catalog: Generations) -> bool:
        """Since the newest generation, so that the same data does not undo a rollback."""
        position, newest = stored_position(self.database), next(iter(catalog.generations), None)
        if not (inputs := newest and inputs_of(newest)):
            return any(position) or bool(self.given.logs or self.given.orders)
        assert newest
        if self.given.logs or self.given.orders:
            now = self.given.recorded(self._remote_sizes(list(self.given.logs)), position)
            if not now or (now.logs, now.orders) != (inputs.logs, inputs.orders):
                return True
        has_come_further = any(position) and position != inputs.stored
        return has_come_further or bool(catalog.forgotten_in(newest))

    def _is_worth_asking(self, catalog: Generations) -> bool:
        """An admin also gets a build for a changed catalog, and learns why there is no first one.

        A schedule does not, or each change of stock would cost a whole build.
        """
        if not catalog.generations:
            return True
        inputs = inputs_of(catalog.generations[0])
        return catalog_revision(self.database) != (inputs.catalog_revision if inputs else 0)

    def _inputs_again(self, live: Generation) -> BuildInputs:
        if not (inputs := inputs_of(live)):
            raise InputError(
                f"the live generation does not say which files it was built from, as when an "
                f"earlier release built it, or they were over {MOST_FILES_RECORDED:,}. {_WAY_OUT}"
            )
        logs, orders = ([one.path for one in some] for some in (inputs.logs, inputs.orders))
        remote = self._remote_sizes(logs)
        for given in (*inputs.logs, *inputs.orders):
            if fault := what_became_of(given, remote):
                raise InputError(
                    f"the live generation was built from files, and {fault}. {_WAY_OUT}"
                )
        return BuildInputs(logs, orders, inputs.order_options, self.database, self.database)

    def _remote_sizes(self, patterns: list[str]) -> dict[str, int]:
        if not (remote := list(filter(files.is_remote, patterns))):
            return {}
        if self.build.runner != "hadoop":
            raise InputError(
                f"{remote[0]}: only --runner hadoop reads from a cluster. Run `tinyrec build "
                "--every 1h --runner hadoop`, and serve with --rebuild-every never"
            )
        from mapreduce.hadoop.launch import find_remote_files  # mrjob is slow to import

        return find_remote_files(remote, files.default_file_system())
