"""`tinyrec contacts generate`."""

import click

from tinyrec.cli.output import ProgressDisplay, create_file
from tinyrec.cli.settings import option


@click.command()
@click.argument("path", type=click.Path(dir_okay=False, allow_dash=True))
@option("--tweets", type=click.IntRange(min=1), default=20_000, help="Each takes about 4 kB.")
@option("--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same file.")
def generate(path: str, tweets: int, seed: int) -> None:
    """Write a made-up Twitter stream, with the notices and the damage of a real one.

    PATH is a new file, compressed if it ends in .gz or .bz2, or - for standard output.
    """
    from tinyrec.demo.tweets import generate_stream

    with create_file(path) as file, ProgressDisplay() as progress:
        progress.begin("Making up tweets", tweets)
        for count, text in generate_stream(tweets, seed):
            file.write(text.encode())
            progress.advance(count)
