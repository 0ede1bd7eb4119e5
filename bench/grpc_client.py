"""Call one recall service as fast as it answers, one query to a call, and print the figures.

It takes the same files of ids as `requests.lua`.
"""

import asyncio
import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import grpc
import uvloop

from protos.recall_pb2 import ItemQuery, Recalled, UserQuery
from protos.recall_pb2_grpc import RecallItemStub, RecallUserStub

_DEADLINE_SECONDS = 1
_CHECKED_SHARE = 0.01

Check = Callable[[ItemQuery | UserQuery, Recalled], None]


async def call_flat_out(
    service: str, address: str, ids: list[str], callers: int, seconds: float, check: Check | None
) -> dict[str, float]:
    outcomes: Counter[str] = Counter()
    latencies: list[float] = []

    async def keep_calling(stub: Any) -> None:
        while (sent := time.perf_counter()) < started + seconds:
            query = _query(service, random.choice(ids))
            try:
                reply = await stub.Recall(query, timeout=_DEADLINE_SECONDS)
            except grpc.aio.AioRpcError:
                outcomes["failed"] += 1
            else:
                outcomes["good" if reply.items else "empty"] += 1
                if check and random.random() < _CHECKED_SHARE:
                    check(query, reply)
            latencies.append(1000 * (time.perf_counter() - sent))

    async with grpc.aio.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = (RecallItemStub if service == "recall_item" else RecallUserStub)(channel)
        started = time.perf_counter()
        await asyncio.gather(*(keep_calling(stub) for _ in range(callers)))
    percentiles = statistics.quantiles(latencies, n=100)
    return {
        "good_per_second": round(outcomes["good"] / (time.perf_counter() - started)),
        "empty": outcomes["empty"],
        "failed": outcomes["failed"],
        **{f"p{rank}_ms": round(percentiles[rank - 1], 1) for rank in (50, 90, 99)},
    }


def _query(service: str, line: str) -> ItemQuery | UserQuery:
    if service == "recall_user":
        return UserQuery(userid=line)
    shop, _, item = line.partition(",")
    return ItemQuery(shopid=shop, itemid=item)


@click.command(help=__doc__)
@click.argument("service", type=click.Choice(["recall_item", "recall_user"]))
@click.argument("address")
@click.argument("ids", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--callers", type=click.IntRange(1), default=16, show_default=True)
@click.option("--seconds", type=click.IntRange(1), default=30, show_default=True)
def main(service: str, address: str, ids: Path, callers: int, seconds: int) -> None:
    if not (lines := list(filter(None, ids.read_text("utf-8-sig").splitlines()))):
        raise click.ClickException(f"{ids} has no ids")
    print(json.dumps(uvloop.run(call_flat_out(service, address, lines, callers, seconds, None))))


if __name__ == "__main__":
    main()
