"""`python -m bench.experiments trials|requests|summary`: are A/B tests right, and at what cost."""

import json
import random
import time
from contextlib import ExitStack
from pathlib import Path

import click

from bench import trials as simulated
from bench.measure import ITEMS, LINES, TINYREC, UNLEARNED, build, generate, peak_mib, run, scratch
from bench.servers import need_wrk, serving
from bench.turns import ROUTE, rate_against, reply
from bench.workload import Workload

_CASES = (
    (simulated.clicking, (1, 1)),
    (simulated.returning, (1, 1)),
    (simulated.clicking, (9, 1)),
    (simulated.clicking, (1, 1, 1, 1)),
    (simulated.spending, (1, 1)),
    (simulated.spending, (9, 1)),
)
_DAY = 86_400


@click.group()
def main() -> None:
    pass


@main.command()
@click.option("--runs", default=1000)
def trials(runs: int) -> None:
    """Simulated experiments with no lift and with a lift of 10%, at the promised size."""
    for crowd, weights in _CASES:
        promised, fixed_horizon = simulated.sizes(crowd, weights)
        click.echo(
            f"{crowd.__name__} {weights}: {promised:,}, {promised / fixed_horizon:.2f} times"
        )
        for lift in (0, simulated.SOUGHT):
            click.echo(f"  lift {lift}: {simulated.trials(crowd, weights, promised, lift, runs)}")


@main.command()
@click.option("--rounds", default=60, help="Of a second for each server, since the machine drifts.")
def requests(rounds: int) -> None:
    """Two servers take turns at one slot. One splits it between two variants of the same cost."""
    need_wrk()
    with scratch() as folder, ExitStack() as stack:
        click.echo("Making up a day and building it ...", err=True)
        build(folder, generate(folder, LINES, ITEMS), UNLEARNED)
        load = Workload(folder, 10_000, 5_000)
        databases = [f"--database=sqlite:///{name}.db" for name in ("plain", "testing")]
        for database in databases:
            run([*TINYREC, "slots", "set", "home", database], folder)
        variants = ["--variant=a:limit=9", "--variant=b:limit=11"]
        run([*TINYREC, "experiments", "start", "x", "--slot=home", *variants, databases[1]], folder)
        servers = [stack.enter_context(serving(folder, database)) for database in databases]

        def make() -> str:
            item = "shopid={}&itemid={}".format(*random.choice(load.items).split(","))
            who = f"userid={random.choice(load.users)}&visitorid={random.getrandbits(128):032x}"
            return f"slot=home&{item}&{who}"

        seen = [
            {reply(s, ROUTE + make())["tracking"]["variant"] for _ in range(50)} for s in servers
        ]
        if seen != [{None}, {"a", "b"}]:
            raise click.ClickException(f"the variants are {seen}")
        click.echo(f"{rate_against(folder, make, servers, rounds)} times the rate with none")


@main.command()
@click.option("--people", default=1_000_000)
def summary(people: int) -> None:
    """`experiments show` for people who come on two days each. A tenth sign in and order."""
    with scratch() as folder:
        run([*TINYREC, "slots", "set", "home"], folder)
        run(
            [*TINYREC, "experiments", "start", "x", "--slot=home", "--variant=a", "--variant=b"],
            folder,
        )
        _write_people(folder / "events.csv", people)
        run([*TINYREC, "events", "load", "events.csv"], folder)
        show, copy = [*TINYREC, "experiments", "show", "x", "--json"], "sqlite:///copy.db"
        run([*TINYREC, "database", "backup", "copy.db"], folder)  # a summary is made only once
        seconds, output = run(show, folder)
        if sum(variant["users"] for variant in json.loads(output)["variants"]) != people:
            raise click.ClickException("some people are missing")
        peak, again = peak_mib([*show, f"--database={copy}"], folder), run(show, folder)[0]
        click.echo(f"{seconds:.1f} s and {peak} MiB; with the summary kept, {again:.1f} s")


def _write_people(path: Path, people: int) -> None:
    first = time.time() + 1  # what is dated before the start would not count
    with path.open("w") as file:
        file.write("time,type,visitorid,userid,experiment,variant,itemid,order_id,amount\n")
        for person in range(people):
            came, visitor = (
                round(first + 26 * _DAY * person / people),
                f"v{random.getrandbits(124):031x}",
            )
            for then in (came, came + _DAY):
                file.write(f"{then},assignment,{visitor},,x,{'ab'[person // 10 % 2]},,,\n")
            if person % 10 == 0:
                file.write(f"{came + 60},order,{visitor},{person},,,7,{person},9.90\n")


if __name__ == "__main__":
    main()
