"""`tinyrec people`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from hbase_schema.rows import CLICKS, VISITOR_PREFIX
from tinyrec.ids import Item
from tinyrec.people import erasure
from tinyrec.people.traces import ShownAction, Traces, most_clicked, traces_of
from tinyrec.readers.values import read_id
from tinyrec.storage.database.connections import Database
from tinyrec.storage.database.versions import stored_version
from tinyrec.storage.stores.store import Store
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.cli.connection import open_database
from tinyrec_app.cli.database_options import database_option, kafka_option
from tinyrec_app.cli.output import ProgressDisplay, note, print_json, printable, table
from tinyrec_app.cli.settings import all_of
from tinyrec_app.cli.values import Parsed, json_option, store_option
from tinyrec_app.cli.waiting_events import count_what_waits

_ACTION = ["UTC", "kind", "item"]


def _id(text: str) -> str:
    try:
        return read_id(text)
    except ValueError as error:
        raise ValueError(f"the id {error}") from None


_person_options = all_of(
    click.argument("person", type=Parsed("ID", _id), metavar="ID"),
    click.option("--visitor", is_flag=True, help="The id is a browser's, and not a user's."),
    database_option,
    store_option,
    kafka_option,
    json_option,
)


@contextmanager
def _all_counted(database_url: str, store: Store, kafka: str | None) -> Iterator[Database]:
    with open_database(database_url) as database:
        if kafka or stored_version(database):
            count_what_waits(database, kafka)
        elif not store.catalog(CLICKS).live:
            raise click.ClickException(
                f"neither {database} nor {store} holds any data. Check --database and --store"
            )
        yield database


@click.command()
@_person_options
def show(
    person: str, visitor: bool, database_url: str, store_url: str, kafka: str | None, as_json: bool
) -> None:
    """Print all that is held about a person. --json has each raw event in full."""
    person, store = VISITOR_PREFIX * visitor + person, open_store(store_url)
    with _all_counted(database_url, store, kafka) as database, ProgressDisplay() as progress:
        found = traces_of(database, store, person, progress)
    if as_json:
        print_json(found)
    elif sections := _sections(found):
        click.echo("\n\n".join(sections))
    else:
        click.echo(f"Nothing is held about {printable(person)}.")
        if not (visitor or found.forgotten_at):
            note("A browser's id needs --visitor.")
    if found.forgotten_at:
        note(f"They were forgotten at {found.forgotten_at:%F %R} UTC. A digest of the id is kept.")


def _action_rows(actions: list[ShownAction]) -> list[tuple[str, str, str]]:
    return [
        (f"{a.time:%F %T}" if a.time else "", a.kind, str(Item(a.shopid, a.itemid)))
        for a in actions
    ]


def _sections(found: Traces) -> list[str]:
    parts: list[tuple[str, list[str], Sequence[Sequence[str | int]]]] = [
        ("History", _ACTION, _action_rows(found.history)),
        ("Browsers", ["visitorid"], [(one,) for one in found.visitors]),
        (
            "Order lines",
            ["UTC", "order", "item", "quantity", "price", ""],
            [
                (
                    f"{line.time:%F %T}",
                    line.order,
                    str(Item(line.shopid, line.itemid)),
                    line.quantity,
                    "" if line.price is None else str(line.price),
                    "cancelled" * line.cancelled,
                )
                for line in found.orders
            ],
        ),
        ("Raw events", ["type", "events"], sorted(Counter(e.type for e in found.events).items())),
        (
            "Experiments",
            ["experiment", "variant"],
            [(e.experiment, e.variant) for e in found.experiments],
        ),
    ]
    for generation, top in found.most_clicked.items():
        rows = [(str(Item(one.shopid, one.itemid)), one.clicks) for one in top]
        parts.append((f"Most clicked in generation {generation}", ["item", "clicks"], rows))
    for generation, bought in found.purchases.items():
        parts.append((f"Purchases in generation {generation}", _ACTION, _action_rows(bought)))
    return [f"{title}\n{table(header, rows)}" for title, header, rows in parts if rows]


@click.command()
@_person_options
def forget(
    person: str, visitor: bool, database_url: str, store_url: str, kafka: str | None, as_json: bool
) -> None:
    """Erase a person, and keep what they did until now out of every later build, load and rollback.

    What their browsers did while signed out goes too, unless it is another user's. Sales and
    reports keep their figures, which name nobody. Give the servers' --database and --store. If it
    is cut short, run it again.
    """
    person, store = VISITOR_PREFIX * visitor + person, open_store(store_url)
    with _all_counted(database_url, store, kafka) as database, ProgressDisplay() as progress:
        was_built = bool(most_clicked(store, person))
        gone = erasure.forget(database, store, person, progress)
    if not (was_built or gone.events or gone.order_lines or visitor):
        note("Warning: nothing was found under that id. A browser's id needs --visitor.")
    if as_json:
        print_json(gone)
    else:
        click.echo(
            f"Events erased: {gone.events + gone.set_aside:,}. Visitor ids: {gone.visitors:,}. "
            f"Order lines made anonymous: {gone.order_lines:,}.\n"
            f"{printable(person)} is forgotten in {database.place} and {store}. This cannot reach:"
        )
        click.echo("\n".join(f"  - {place}" for place in gone.out_of_reach))


@click.group(commands=[forget, show])
def people() -> None:
    """Show or erase what is held about a person."""
