"""Whether each replica of a recall service would take the mixer's calls."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from mixer.addresses import resolve
from protos.limits import STORE_HEALTH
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
    with ThreadPoolExecutor(32) as threads:
        findings += threads.map(partial(_check, name), sorted(replicas))
    works = any(finding.status == "ok" for finding in findings)
    for found in findings:
        is_covered = works and found.status == "failed"
        yield Finding("warning", name, found.message, found.advice) if is_covered else found


def _check(name: str, address: str) -> Finding:
    def failed(problem: str, advice: str) -> Finding:
        return Finding("failed", name, f"{address} {problem}", advice)

    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        health: Any = health_pb2_grpc.HealthStub(channel)

        def is_serving(service: str) -> bool:
            request = health_pb2.HealthCheckRequest(service=service)
            return bool((reply := health.Check(request, CHECK_SECONDS)).status == reply.SERVING)

        try:
            if is_serving(GRPC_NAMES[name]) and is_serving(STORE_HEALTH):
                return Finding("ok", name, f"{address} is serving")
        except grpc.RpcError as error:
            if error.code() is grpc.StatusCode.DEADLINE_EXCEEDED:
                return failed(f"did not answer in {CHECK_SECONDS} s", "Restart it")
            if error.code() is grpc.StatusCode.UNAVAILABLE:
                advice = f"Start `tinyrec serve {name}` there, or mend {_flag(name)}"
                return failed("takes no gRPC calls", advice)
            return failed("is some other service", f"Mend {_flag(name)}")
    return failed("cannot read its store, or is stopping", "Run `tinyrec doctor` where it runs")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
