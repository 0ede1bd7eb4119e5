"""`tinyrec sales verify`."""

import time

import click

from tinyrec.cli.output import ProgressDisplay, note, print_json, table
from tinyrec.cli.reading import timezone_option
from tinyrec.cli.state import database_option, now_option, open_database, read_now, redis_option
from tinyrec.cli.values import json_option


@click.command()
@database_option
@redis_option
@now_option
@timezone_option("The zone of a --now that names none.")
@json_option
@click.pass_context
def verify(
    ctx: click.Context,
    database_url: str,
    redis_url: str | None,
    now: str | None,
    timezone: str,
    as_json: bool,
) -> None:
    """Recount every stored sale by brute force, and compare with the ranks.

    With --redis, it also compares the sorted sets that servers have written. It changes nothing,
    and the exit status is 1 if anything differs.
    """
    import msgspec

    from sales_rank import verifying
    from sales_rank.sorted_sets.checking import check_sorted_sets

    pinned = read_now(now, timezone)
    with open_database(database_url) as database, ProgressDisplay() as progress:
        moment = time.time() if pinned is None else pinned
        verified, standings = verifying.verify(database, moment, progress)
        if redis_url:
            if in_redis := check_sorted_sets(redis_url, database, standings, pinned, progress):
                verified.checks.append(in_redis)
            else:
                note("Warning: Redis was not compared: no server has written these ranks to it.")
    is_ok = not any(check.wrong for check in verified.checks)
    if as_json:
        print_json({"ok": is_ok, **msgspec.to_builtins(verified)})
    else:
        rows = [(check.subject, check.compared, check.wrong) for check in verified.checks]
        click.echo(table(["", "compared", "wrong"], rows))
        for check in verified.checks:
            for example in check.examples:
                click.echo(f"{check.subject}: {example}")
        outcome = "All agrees with" if is_ok else "The ranks differ from"
        click.echo(f"\n{outcome} a recount of {verified.sales:,} sales at {verified.as_of:%FT%TZ}.")
    ctx.exit(0 if is_ok else 1)
