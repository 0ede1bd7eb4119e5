"""The options that decide a click job's inputs and rows, for `build` and `evaluate` alike."""

import re
from collections.abc import Callable
from datetime import date
from typing import Any

import click
from msgspec import structs

from mapreduce.clicks.job import ClickJob, RowSettings, sample_within
from tinyrec.ranking.lists import BUILT_STRATEGIES, DEGREE, SESSION
from tinyrec.readers.clicks import ROLES as CLICK_ROLES
from tinyrec.readers.clicks import LogFormat
from tinyrec.readers.event_names import CLICKS, REFUNDS
from tinyrec.readers.exports import AUTO
from tinyrec.readers.layouts import ReadOptions
from tinyrec.readers.roles import ColumnRole
from tinyrec.readers.sales import ROLES as SALE_ROLES
from tinyrec.storage.database.urls import Url
from tinyrec_app.build_inputs import BuildInputs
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


input_options = all_of(
    click.option(
        "--orders",
        multiple=True,
        metavar="PATH",
        help="Order lines, read as `sales load` reads them. Repeatable. With no PATH of clicks, "
        "--columns, --format and --where are for these.",
    ),
    file_options.columns_option(SALE_ROLES, flag="--order-columns"),
    file_options.decimal_mark_option,
    click.option(
        "--stored", is_flag=True, help="Add the database's events and orders to the files."
    ),
)
"""The command passes them to `take_inputs`."""
days_option = option(
    "--days",
    type=click.IntRange(min=1),
    metavar="N",
    help="Build from only the last N calendar days.",
)


def job_options(*more_roles: ColumnRole) -> Callable[[Command], Command]:
    """The command passes them to `take_job`. `--columns` also takes the `more_roles`."""
    described = ", ".join(role.name for role in CLICK_ROLES[:-1]) + f" or {CLICK_ROLES[-1].name}"
    roles = list({role.name: role for role in (*CLICK_ROLES, *more_roles)}.values())
    return all_of(file_options.columns_option(roles, described), _options)


def take_job(
    options: dict[str, Any],
    strategies: tuple[str, ...],
    memory: int,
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
        sample_events=sample_within(memory),
    )
    return ClickJob(log, rules, options.pop("max_bad"))


def take_inputs(
    job: ClickJob,
    paths: tuple[str, ...],
    orders: tuple[str, ...],
    order_columns: dict[str, str] | None,
    stored: bool,
    database: Url,
) -> BuildInputs:
    """With no file, the input is the database."""
    if twin := next((one for one in paths if _series_of(one) in map(_series_of, orders)), None):
        raise click.UsageError(
            f"{twin} would be read as clicks, though it is named like the files of --orders. "
            "--orders takes one PATH, so quote a glob, or give their folder"
        )
    order_options = _order_options(job, bool(paths or not orders), order_columns)
    is_stored = stored or not (paths or orders)
    return BuildInputs(paths, orders, order_options, database if is_stored else None, database)


def _series_of(path: str) -> str:
    """Files that a glob has matched often differ only in the digits of their names."""
    folder, _, name = path.rstrip("/").rpartition("/")
    return f"{folder}/{re.sub('[0-9]+', '0', name)}"


def _order_options(
    job: ClickJob, has_logs: bool, order_columns: dict[str, str] | None
) -> ReadOptions:
    """The options that name columns are for the logs, or if there are none, for the orders."""
    given = ReadOptions(**{name: getattr(job.log, name) for name in ReadOptions.__struct_fields__})
    roles = {role.name for role in (CLICK_ROLES if has_logs else SALE_ROLES)}
    if other := next((role for role in given.columns if role not in roles), None):
        raise click.UsageError(
            f"--columns: {other} is a role of orders, so map it with --order-columns"
            if has_logs
            else f"--columns: {other} is no role of orders"
        )
    if has_logs:
        given = structs.replace(given, columns={}, format=AUTO, where="")
    return structs.replace(given, columns=given.columns | (order_columns or {}))
