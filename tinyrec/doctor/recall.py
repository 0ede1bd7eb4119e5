"""Whether each replica of a recall service would take the mixer's calls."""

import asyncio
from collections.abc import Iterator, Sequence

from mixer.addresses import resolve
from mixer.replicas import Replica
from tinyrec.doctor.finding import CHECK_SECONDS, Finding
from tinyrec.servers.options import GRPC_NAMES


def check_replicas(name: str, addresses: Sequence[str]) -> Iterator[Finding]:
    """A service with one good replica still works, so its bad ones are only warnings."""
    replicas, findings = set[str](), []
    for address in addresses:
        try:
            replicas |= resolve(address)
        except OSError as error:
            message = f"{address} cannot be looked up: {error.strerror}"
            findings.append(Finding("failed", name, message, f"Start it, or mend {_flag(name)}"))
    findings += asyncio.run(_check_all(name, sorted(replicas)))
    works = any(finding.status == "ok" for finding in findings)
    for found in findings:
        is_covered = works and found.status == "failed"
        yield Finding("warning", name, found.message, found.advice) if is_covered else found


async def _check_all(name: str, addresses: Sequence[str]) -> list[Finding]:
    return await asyncio.gather(*(_check(name, address) for address in addresses))


async def _check(name: str, address: str) -> Finding:
    replica = Replica(address, GRPC_NAMES[name], CHECK_SECONDS)
    is_ready = await replica.is_ready()
    await replica.close()
    if is_ready:
        return Finding("ok", name, f"{address} is serving")
    match replica.health:
        case "SERVING" | "NOT_SERVING":
            problem = "cannot read its store, or is stopping"
            advice = "Run `tinyrec doctor` where it runs"
        case "DEADLINE_EXCEEDED":
            problem, advice = f"did not answer in {CHECK_SECONDS} s", "Restart it"
        case "UNAVAILABLE":
            problem = "takes no gRPC calls"
            advice = f"Start `tinyrec serve {name}` there, or mend {_flag(name)}"
        case _:
            problem, advice = "is some other service", f"Mend {_flag(name)}"
    return Finding("failed", name, f"{address} {problem}", advice)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
