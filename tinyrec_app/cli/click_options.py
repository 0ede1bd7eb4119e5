"""The options that decide a click job's rows, for `build` and `evaluate` alike."""

from collections.abc import Callable
from datetime import date
from typing import Any

import click

from mapreduce.clicks.job import ClickJob, RowSettings
from tinyrec.ranking.lists import BUILT_STRATEGIES, DEGREE, SESSION
from tinyrec.readers.clicks import ROLES as CLICK_ROLES
from tinyrec.readers.clicks import LogFormat
from tinyrec.readers.event_names import CLICKS, REFUNDS
from tinyrec.readers.roles import ColumnRole
from tinyrec_app.cli import file_options, values
from tinyrec_app.cli.output import note
from tinyrec_app.cli.settings import Command, all_of, option
from tinyrec_app.cli.values import Parsed, timezone_option

_options = all_of(
    file_options.reading_options,
    file_options.events_option("click", CLICKS, "clicks. With no event column, every row is one."),
    file_options.cart_option("carts."),
    file_options.purchase_option("purchases."),
    file_options.events_option("refund", REFUNDS, "refunds, which undo a purchase."),
    option(
        "--anonymous",
        type=Parsed("VALUE,...", values.words),
        default=",NA,null",
        show_default="empty, NA, null",
        help="Users who are nobody. Begin with a comma to keep the empty one in the list.",
    ),
    timezone_option("Where days begin, and the zone of dates that name none."),
    file_options.time_format_option,
    file_options.max_bad_option,
    option(
        "--window",
        type=click.IntRange(min=1),
        default=3600,
        metavar="SECONDS",
        help="Two clicks count together when strictly closer than this.",
    ),
    option(
        "--max-items-per-user",
        type=click.IntRange(0, 2**31),
        default=2000,
        metavar="N",
        help="A user with more distinct items in a day is a robot. 0 lifts the limit.",
    ),
    option(
        "--keep",
        type=Parsed("N|all", values.count_or_all),
        default="50",
        help="How many neighbours an item stores. Under 50, it shortens the lists.",
    ),
    option(
        "--event-weights",
        type=Parsed("EVENT=WEIGHT,...", values.event_weights),
        help="Events that count in `session` as so many clicks, such as cart=3,purchase=5. "
        "A cart and a purchase otherwise count as one.",
    ),
)


def job_options(*more_roles: ColumnRole) -> Callable[[Command], Command]:
    """The command passes them to `take_job`. `--columns` also takes the `more_roles`."""
    described = ", ".join(role.name for role in CLICK_ROLES[:-1]) + f" or {CLICK_ROLES[-1].name}"
    roles = list({role.name: role for role in (*CLICK_ROLES, *more_roles)}.values())
    return all_of(file_options.columns_option(roles, described), _options)


def take_job(
    options: dict[str, Any],
    strategies: tuple[str, ...],
    days: int | None = None,
    until: date | None = None,
) -> ClickJob:
    """Take the job's options out of `options`, and leave the rest."""
    event_weights = options.pop("event_weights") or {}
    if event_weights and SESSION not in strategies:
        note(f"Warning: --event-weights is ignored, since only {SESSION} uses it.")
        event_weights = {}
    log = LogFormat(
        **file_options.take_read_options(options),
        anonymous_users=options.pop("anonymous"),
        event_weights=event_weights,
    )
    rules = RowSettings(
        window=options.pop("window"),
        timezone=log.timezone,
        max_items_per_user=options.pop("max_items_per_user") or None,
        keep=options.pop("keep"),
        days=days,
        until=until,
        strategies=tuple(name for name in BUILT_STRATEGIES if name in (DEGREE, *strategies)),
    )
    return ClickJob(log, rules, options.pop("max_bad"))
