import asyncio
import socket

import pytest

from mixer import replicas
from mixer.addresses import resolve, split_addresses
from tests.processes import serving


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("recall_item:1, b.example.:2,[::1]:3", ("recall_item:1", "b.example.:2", "[::1]:3")),
        ("dns:1,unix:2", ("dns:1", "unix:2")),
        ("ipv4:127.0.0.1:1,127.0.0.1:2", ("ipv4:127.0.0.1:1,127.0.0.1:2",)),
        ("dns:///name:1", ("dns:///name:1",)),
    ],
)
def test_addresses_are_a_list_or_one_grpc_target(text, addresses):
    assert split_addresses(text) == addresses


@pytest.mark.parametrize("text", ["", "a", "a:0", "a:65536", "a:1,", "http://a:1", "a..b:1"])
def test_anything_else_is_refused(text):
    with pytest.raises(ValueError, match="HOST:PORT"):
        split_addresses(text)


def test_a_name_resolves_to_addresses():
    assert "127.0.0.1:7" in resolve("localhost:7")
    assert resolve("[::1]:7") == {"[::1]:7"}


def test_replicas_follow_their_name_and_outlive_the_name_server(tmp_path, monkeypatch):
    """The name server is a stand-in here. The Compose tests use Docker's."""

    def look_up(_):
        asked.append(answer)
        if answer is None:
            raise socket.gaierror
        return answer

    async def healthy_become(followed, expected):
        asked.clear()
        while len(asked) < 2 or {one.address for one in followed.healthy()} != expected:
            await asyncio.sleep(0.01)

    async def scenario():
        nonlocal answer
        service = replicas.Replicas("recall_item", "tinyrec.v1.RecallItem", ["name:1"], 1)
        async with asyncio.timeout(60), service.followed():
            for answer in ({a.address}, {a.address, b.address}, {b.address}, None):
                await healthy_become(service, answer or {b.address})

    answer, asked = set(), []
    monkeypatch.setattr(replicas, "resolve", look_up)
    monkeypatch.setattr(replicas, "_LOOK_UP_EVERY_SECONDS", 0.05)
    with serving(tmp_path, "recall_item") as a, serving(tmp_path, "recall_item") as b:
        asyncio.run(scenario())
