"""The entry point, and the one place where a failure becomes a message and an exit status."""

import errno
import signal
from typing import Any

import click

from mapreduce.errors import JobError
from mapreduce.library_settings import tune_libraries
from tinyrec.readers.errors import InputError
from tinyrec.serving.errors import Code, ServiceError, StartError
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.stores.errors import StoreError
from tinyrec_app.cli.build import build
from tinyrec_app.cli.cluster import cluster
from tinyrec_app.cli.contacts import contacts
from tinyrec_app.cli.database import database
from tinyrec_app.cli.demo import demo, generate
from tinyrec_app.cli.doctor import doctor
from tinyrec_app.cli.evaluate import evaluate
from tinyrec_app.cli.events import events
from tinyrec_app.cli.experiments import experiments
from tinyrec_app.cli.export import export
from tinyrec_app.cli.generations import generations_of, rollback_of
from tinyrec_app.cli.inspect import inspect
from tinyrec_app.cli.items import items
from tinyrec_app.cli.load import load
from tinyrec_app.cli.rules import rules
from tinyrec_app.cli.sales import sales
from tinyrec_app.cli.serve import serve
from tinyrec_app.cli.settings import defaults_from_file
from tinyrec_app.cli.slots import slots
from tinyrec_app.datasets import CLICK_DATA

_HELP = """Exact, explainable recommendations from a shop's click log.

\b
Try it:         tinyrec demo
Your own log:   tinyrec build clicks.csv && tinyrec serve
Score a log:    tinyrec evaluate clicks.csv
Best sellers:   tinyrec sales load sales.csv && tinyrec serve
Overrule it:    tinyrec rules hide SHOP:ITEM
Does it sell:   tinyrec events load events.jsonl && tinyrec events report --by slot
A/B test:       tinyrec experiments start --help
Contacts:       tinyrec contacts build tweets.jsonl && tinyrec serve

An option can also be set by TINYREC_<OPTION> in the environment, or in ./tinyrec.toml: at the
top for every command, or under [build], [sales.load] and so on. A flag beats both.
"""


class _Tinyrec(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        ctx.default_map = defaults_from_file(self)
        try:
            return super().invoke(ctx)
        except (DatabaseError, InputError, JobError, StartError, StoreError) as error:
            raise click.ClickException(str(error)) from None
        except ServiceError as error:
            is_misuse = error.code is Code.INVALID_ARGUMENT
            raise (click.UsageError if is_misuse else click.ClickException)(str(error)) from None
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise  # click ends quietly, as `tinyrec export | head` should
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}") from None


@click.group(
    cls=_Tinyrec,
    help=_HELP,
    commands=[
        build,
        cluster,
        contacts,
        database,
        demo,
        doctor,
        evaluate,
        events,
        experiments,
        export,
        generate,
        generations_of(CLICK_DATA),
        inspect,
        items,
        load,
        rollback_of(CLICK_DATA),
        rules,
        sales,
        serve,
        slots,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="tinyrec")
def tinyrec() -> None:
    pass


def main() -> None:
    tune_libraries()
    # Stop and clean up on either, also in a shell's background job, which starts deaf to SIGINT.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    tinyrec(prog_name="tinyrec")
