"""`tinyrec demo` and `tinyrec generate`."""

import shlex
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import IO

import click

from hbase_schema.rows import ITEMS, ids_in, unpack
from tinyrec.events.raw_events import encode_lines
from tinyrec.readers.events import EventItem
from tinyrec.rules.experiments import Design, Experiment, VariantDesign
from tinyrec.rules.kinds import Cap
from tinyrec.rules.rulebook import Rulebook
from tinyrec.serving.admin import SignInCode
from tinyrec_app.cli import values
from tinyrec_app.cli.build import build
from tinyrec_app.cli.contacts import build as build_contacts
from tinyrec_app.cli.contacts import generate as generate_tweets
from tinyrec_app.cli.events.intake import load as load_events
from tinyrec_app.cli.inspect import open_live
from tinyrec_app.cli.items import load as load_items
from tinyrec_app.cli.output import ProgressDisplay, create_file, note, table
from tinyrec_app.cli.rules import edit
from tinyrec_app.cli.sales import catalog, load
from tinyrec_app.cli.serve import host_option
from tinyrec_app.cli.settings import option
from tinyrec_app.cli.values import Parsed
from tinyrec_app.demo.logs import FIRST_USER, generate_day, write_orders, write_sales
from tinyrec_app.demo.products import NEW_ITEM, write_items
from tinyrec_app.demo.shoppers import history, keep_shopping, on_sale
from tinyrec_app.demo.slots import SLOTS
from tinyrec_app.demo.tweets import FIRST_ACCOUNT
from tinyrec_app.servers import parent
from tinyrec_app.servers.credentials import (
    SecretFiles,
    keys_with_pages,
    sign_in_link,
    with_credentials,
)
from tinyrec_app.servers.options import DEFAULT_PORTS, ServeOptions

_DAY = date(2025, 3, 14)
_DEMO_LINES = 30_000
_DEMO_ITEMS = 1_200
_DEMO_ORDERS = 1_500
_DEMO_SALES = 50_000
_DEMO_TWEETS = 5_000
_DEMO_VISITS = 4_000
_DEMO_LINK_SECONDS = 7 * 86_400
_DEMO_ITEM = "espresso-maker-1"
_DEMO_EXPERIMENT = "try-session"


@click.command()
@click.argument("path", type=click.Path(dir_okay=False, allow_dash=True))
@option("--lines", type=click.IntRange(min=1), default=100_000, help="About half are clicks.")
@option("--items", type=click.IntRange(1, 10**7), default=5_000, help="Products on sale.")
@option(
    "--date", "day", type=Parsed("DATE", values.day), default=str(_DAY), help="The day, in UTC."
)
@option("--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same log.")
@option("--named-items", is_flag=True, help="Ids such as tent-3, in place of numbers.")
def generate(path: str, lines: int, items: int, day: date, seed: int, named_items: bool) -> None:
    """Write a made-up day of tracking log, as JSON Lines.

    PATH is a new file, compressed if it ends in .gz or .bz2, or - for standard output.
    """
    with create_file(path) as file:
        _write_day(file, lines, items, day, seed, named_items)


@click.command()
@host_option
@option(
    "--port",
    type=click.IntRange(0, 65535),
    default=DEFAULT_PORTS["mixer"],
    metavar="PORT",
    help="0 takes a free one.",
)
@option(
    "--shoppers",
    type=click.IntRange(0, 6000),
    default=5,
    metavar="N",
    help="Simulated shoppers who come each minute.",
)
def demo(host: str, port: int, shoppers: int) -> None:
    """Make up clicks, sales, tweets and shoppers, and serve them, with a small shop.

    It all happens in a temporary folder, which goes when Ctrl-C stops the demo.
    """
    with tempfile.TemporaryDirectory(prefix="tinyrec-demo-") as folder:
        log, store_url = f"{folder}/day.jsonl", f"sqlite:///{folder}/store.db"
        with create_file(log) as file:
            _write_day(file, _DEMO_LINES, _DEMO_ITEMS, _DAY, seed=0, named=True)
        write_orders(orders := Path(folder, "orders.csv"), _DEMO_ORDERS, _DEMO_ITEMS, _DAY, seed=0)
        database_url = _load_shop(Path(folder))  # first, since the build learns from its texts
        click.echo()
        # Invoked directly, a command takes its plain defaults, not the user's own settings.
        click.Context(build).invoke(
            build,
            paths=(log,),
            orders=(str(orders),),
            store_url=store_url,
            database_url=database_url,
        )
        _build_contacts(f"{folder}/tweets.jsonl", store_url)
        experiment, _ = edit(database_url, _make_slots)
        items = _load_events(f"{folder}/events.jsonl", database_url, experiment)
        options = ServeOptions(
            store_url=store_url,
            database_url=database_url,
            rules_copy=folder,
            host=host,
            port=port,
            demo_shop=True,
        )
        options, notes = with_credentials(options, SecretFiles(folder=Path(folder)))
        # Its data is made up, so its link can last.
        options = replace(options, sign_in_code=SignInCode(ends=time.time() + _DEMO_LINK_SECONDS))

        def on_ready(url: str) -> None:
            # The shoppers go on buying once a site is allowed, and the server wants a key.
            later_keys = keys_with_pages(options.with_pages) if options.with_pages else ()
            keep_shopping(url, items, shoppers, options.server_keys or later_keys)
            key_file = None if options.trusts_network else f"{folder}/server-key"
            _suggest(url, sign_in_link(url, options), store_url, key_file)
            for line in notes():
                note(line)
            note(f"Serving the demo at {url}. Ctrl-C stops.")

        parent.serve(options, on_ready)


def _load_shop(folder: Path) -> str:
    names = write_sales(folder, _DEMO_SALES, _DEMO_ITEMS, now := int(time.time()), seed=0)
    url, tree = f"sqlite:///{folder}/state.db", f"{folder}/tree.csv"
    where = {"database_url": url, "store_url": f"sqlite:///{folder}/store.db"}
    click.Context(load).invoke(load, paths=(f"{folder}/sales.csv",), database_url=url)
    write_items(items := folder / "items.csv", names, now)
    click.echo()
    click.Context(load_items).invoke(load_items, paths=(str(items),), currency="GBP", **where)
    click.echo()
    click.Context(catalog).invoke(catalog, paths=(), tree=tree, **where)
    return url


def _make_slots(rulebook: Rulebook) -> Experiment:
    for slot in SLOTS.values():
        rulebook.set_slot(slot)
    rulebook.change(add=[Cap(2, slot="best-sellers")])
    variants = VariantDesign("control"), VariantDesign("session", options={"strategy": "session"})
    design = Design(_DEMO_EXPERIMENT, "also-viewed", variants, min_lift=0.15)
    return rulebook.start(design, datetime.now(UTC) - timedelta(days=21))


def _load_events(path: str, database_url: str, experiment: Experiment) -> list[EventItem]:
    items = on_sale(_DEMO_ITEMS, seed=0)
    note("Simulating a month of shoppers ...")
    events = history(items, time.time(), 30, _DEMO_VISITS, seed=0, experiment=experiment)
    Path(path).write_bytes(encode_lines(events))
    click.echo()
    click.Context(load_events).invoke(
        load_events, paths=(path,), database_url=database_url, settings=()
    )
    return items


def _build_contacts(path: str, store_url: str) -> None:
    click.echo()
    click.Context(generate_tweets).invoke(generate_tweets, path=path, tweets=_DEMO_TWEETS)
    click.Context(build_contacts).invoke(build_contacts, paths=(path,), store_url=store_url)


def _write_day(file: IO[bytes], lines: int, items: int, day: date, seed: int, named: bool) -> None:
    with ProgressDisplay() as progress:
        progress.begin("Making up a day", lines)
        for some in generate_day(lines, items, day, seed, named):
            file.write("".join(some).encode())
            progress.advance(len(some))


def _suggest(url: str, console: str, store_url: str, key_file: str | None) -> None:
    reader = open_live(store_url).reader
    key = next(key for key in reader.keys(ITEMS) if ids_in(key)[1] == _DEMO_ITEM)
    [head] = reader.heads(ITEMS, [key])
    shop = ids_in(key)[0]
    item = f"itemid={_DEMO_ITEM}&shopid={shop}"
    command = shlex.quote(str(Path(sys.executable).with_name("tinyrec")))
    curl = f'curl -H "X-API-Key: $(cat {shlex.quote(key_file)})"' if key_file else "curl"
    recommend = f"{url}/api/v1/recommend"
    contacts = f"user_id={FIRST_ACCOUNT + 200}&type=both&phrase=the&hashtag=tent"
    click.echo(
        f"\nPeople who clicked {_DEMO_ITEM} also clicked:\n\n"
        f"{table(['shopid', 'itemid', 'degree'], unpack(head)[:5])}\n\n"
        f"Open the console at {console}\nand the shop at {url}/shop\n"
        f"The other shoppers there are simulated. Nobody has clicked {NEW_ITEM} yet.\n"
        "Or try these in another terminal:\n\n"
        f"  {curl} '{recommend}?{item}&limit=5'\n"
        f"  {curl} '{recommend}?userid={FIRST_USER}&limit=5'\n"
        f"  {curl} '{recommend}?{item}&userid={FIRST_USER}&min_degree=10'\n"
        f"  {curl} '{recommend}?strategy=session&userid={FIRST_USER}&explain=true&limit=5'\n"
        f"  {curl} '{recommend}?slot=also-viewed&{item}'\n"
        f"  {curl} '{recommend}?slot=cart&cart={shop}:{_DEMO_ITEM}&explain=true'\n"
        f"  {curl} '{url}/api/v1/page?slot=product&slot=similar&{item}'\n"
        f"  {curl} '{recommend}?{item}&limit=5&details=true&filter=price%3C20&cap=1:brand'\n"
        f"  {curl} '{recommend}?strategy=for_you&userid={FIRST_USER}&explain=true&limit=5'\n"
        f"  {curl} '{recommend}?strategy=similar&{item}&limit=5&details=true'\n"
        f"  {curl} '{recommend}?strategy=new&limit=5&details=true'\n"
        f"  {curl} '{url}/api/v1/shops/{shop}/top'\n"
        f"  {curl} '{url}/api/v1/categories/outdoors/rank?limit=5'\n"
        f"  {curl} '{url}/api/v1/items/{_DEMO_ITEM}/sales'\n"
        f"  {curl} '{url}/api/v1/reports?by=slot'\n"
        f"  {curl} '{url}/api/v1/experiments/{_DEMO_EXPERIMENT}'\n"
        f"  {curl} '{url}/q2?{contacts}'\n"
        f"  {curl} '{url}/api/v1/contacts?{contacts}'\n"
        f"  {command} inspect user {FIRST_USER} --store {shlex.quote(store_url)}\n"
    )
