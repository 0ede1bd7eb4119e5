"""The entry point, and the one place where a failure becomes a message and an exit status."""

import errno
import signal
from pkgutil import resolve_name
from typing import Any

import click

from mapreduce.errors import JobError
from mapreduce.library_settings import tune_libraries
from tinyrec.readers.errors import InputError
from tinyrec.serving.errors import Code, ServiceError, StartError
from tinyrec.storage.database.errors import DatabaseError
from tinyrec.storage.stores.errors import StoreError
from tinyrec_app.backups.errors import BackupError
from tinyrec_app.cli.settings import defaults_from_file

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
_COMMANDS = {
    "backup": ("backup", "Write all that is needed to serve again to one file."),
    "build": ("build", "Build recommendations from clicks and orders, and make them live."),
    "cluster": ("cluster", "Run real Hadoop and HBase on this machine."),
    "contacts": ("contacts", "Build contact recommendations from tweets."),
    "database": ("database", "Back up and restore the database."),
    "demo": ("demo", "Make up a shop's data, and serve it."),
    "doctor": ("doctor", "Check what tinyrec is set to use, and say what to mend."),
    "evaluate": ("evaluate", "Score the strategies on a log."),
    "events": ("events", "Take in views, clicks and orders, and report on them."),
    "experiments": ("experiments", "Run A/B tests on a slot."),
    "export": ("inspect", "Write every stored neighbour as CSV."),
    "generate": ("demo", "Write a made-up day of tracking log."),
    "generations": ("generations", "List the stored builds, newest first."),
    "inspect": ("inspect", "Show what is stored for an item or a user."),
    "items": ("items", "Take in the items' titles, pictures and links."),
    "load": ("load", "Load a job's output into the store, and make it live."),
    "loads": ("loads", "See what has been loaded, and take a load back."),
    "people": ("people", "Show or erase what is held about a person."),
    "recommend": ("recommend", "Write a list for every customer, as for a mailing."),
    "restore": ("backup", "Bring back the database, the builds and the secrets from a backup."),
    "rollback": ("generations", "Make the build before the live one live again."),
    "rules": ("rules", "Overrule the recommendations."),
    "sales": ("sales", "Take in sales and categories, for the best sellers."),
    "serve": ("serve", "Serve recommendations, reports and the console."),
    "slots": ("slots", "Name the places on a site that show recommendations."),
}
"""For each, the module that has it under its own name, and its line in the help."""


class _Tinyrec(click.Group):
    """It imports a command only when that is asked for, since some take a second to import."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _COMMANDS:
            return None
        command: click.Command = resolve_name(f"{__package__}.{_COMMANDS[name][0]}:{name}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in _COMMANDS:
            ctx.default_map = defaults_from_file(ctx, running=args[0])
        elif not (args[0].startswith("-") or ctx.resilient_parsing):
            raise click.NoSuchCommand(args[0], possibilities=list(_COMMANDS), ctx=ctx)
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BackupError, DatabaseError, InputError, JobError, StartError, StoreError) as error:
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
