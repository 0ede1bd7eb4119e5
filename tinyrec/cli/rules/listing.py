"""`tinyrec rules list`."""

import click

from tinyrec.cli.output import note, print_json, printable
from tinyrec.cli.state import database_option, open_database
from tinyrec.cli.values import TEXT, json_option


@click.command("list")
@click.argument("about", type=TEXT, default="", metavar="[ID]")
@database_option
@json_option
def list_rules(about: str, database_url: str, as_json: bool) -> None:
    """Show the rules, newest first, and the size of each hidden list.

    With an item's or a shop's ID, show the rules that name it, those of lists too.
    """
    from mixer.rules.listing import listing
    from mixer.rules.stored import read_rulebook
    from mixer.rules.wording import in_words, list_in_words

    with open_database(database_url) as database:
        found = listing(read_rulebook(database), about)
    lines = [*map(in_words, found.rules), *map(list_in_words, [] if about else found.lists)]
    if as_json:
        print_json(found)
    elif lines:
        click.echo("\n".join(map(printable, lines)))
    else:
        note(f"No rule names {about!r}." if about else "No rules. See `tinyrec rules --help`.")
