"""The admin routes that tell of the last and the next rebuild, and start one now."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal

from msgspec import Meta, Struct

from tinyrec.serving.access import Role
from tinyrec.serving.arguments import json_body
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import route
from tinyrec.storage.stores.generations import Outcome, Refresh
from tinyrec_app.servers.rebuilds import Rebuilds

_SHRINKS = "this would leave "
"""How the refusal of a far smaller build begins."""
_ADVICE_FOR_A_TERMINAL = re.compile(
    r"\. (?:Nothing has changed|Run `|Give a PATH).*| within --window|[.;] [^.;]*(?: --\w|`).*",
    re.DOTALL,
)


class RebuildRequest(Struct, frozen=True, forbid_unknown_fields=True):
    may_shrink: Annotated[
        bool, Meta(description="Make it live even if it is far smaller than the live build.")
    ] = False


class LastRebuild(Struct, frozen=True):
    outcome: Outcome | Literal["interrupted"]
    started_at: datetime
    seconds: Annotated[float | None, Meta(description="How long it ran, or has run so far.")]
    cause: Annotated[str, Meta(description="Why it was refused or failed.")]
    would_shrink: Annotated[bool, Meta(description="Whether `may_shrink` overrules the refusal.")]


class RebuildStatus(Struct, frozen=True):
    built_at: Annotated[datetime | None, Meta(description="That of the live build.")]
    last: LastRebuild | None
    next_at: Annotated[
        datetime | None, Meta(description="When it next builds by itself, if anything is new.")
    ]


@dataclass(frozen=True)
class RebuildRoutes:
    _rebuilds: Rebuilds

    @route("GET /admin/v1/rebuild", Role.ADMIN)
    def rebuild_status(self, _: HttpRequest) -> RebuildStatus:
        """How the last rebuild went, and when the next is due."""
        return self._status()

    @route("POST /admin/v1/rebuild", Role.ADMIN, body=RebuildRequest, needs_body=False)
    def rebuild(self, http: HttpRequest) -> RebuildStatus:
        """Start a rebuild unless one is running, and answer at once."""
        self._rebuilds.start_now(json_body(http.body or b"{}", RebuildRequest).may_shrink)
        return self._status()

    def _status(self) -> RebuildStatus:
        catalog, next_at = self._rebuilds.catalog(), None
        if every := self._rebuilds.interval(catalog):
            next_at = datetime.now(UTC) + timedelta(seconds=catalog.seconds_until_next_look(every))
        built_at = catalog.live.built_at if catalog.live else None
        last = _described(catalog.refresh) if catalog.refresh else None
        return RebuildStatus(built_at, last, next_at)


def _described(last: Refresh) -> LastRebuild:
    until = datetime.now(UTC) if last.is_running else last.ended_at
    return LastRebuild(
        "interrupted" if last.outcome == "running" and not last.is_running else last.outcome,
        last.started_at,
        max(0, (until - last.started_at).total_seconds()) if until else None,
        _ADVICE_FOR_A_TERMINAL.sub("", last.message) if last.has_failed else "",
        last.outcome == "refused" and last.message.startswith(_SHRINKS),
    )
