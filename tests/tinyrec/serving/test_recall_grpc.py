import subprocess
from pathlib import Path

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from protos.recall_pb2 import (
    ItemQueries,
    ItemQuery,
    StrategyQueries,
    StrategyQuery,
    UserQueries,
    UserQuery,
)
from protos.recall_pb2_grpc import RecallItemStub, RecallStrategyStub, RecallUserStub
from tests.brute_force import BruteForce
from tests.jobs import build_into
from tests.logs import dense_log, write_csv
from tests.processes import serving

LOG = dense_log(seed=5)
EXPECTED = BruteForce(LOG)
ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def channels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("grpc")
    build_into(f"sqlite:///{folder}/tinyrec-data/store.db", write_csv(folder / "log", LOG))
    with (
        serving(folder, "recall_item") as items,
        serving(folder, "recall_user", "--workers=2") as users,
        grpc.insecure_channel(items.address) as to_items,
        grpc.insecure_channel(users.address) as to_users,
    ):
        yield {"RecallItem": to_items, "RecallUser": to_users}


def _entries(recalled):
    return [(entry.shopid, entry.itemid, entry.degree) for entry in recalled.items]


def test_item_calls_single_and_batch(channels):
    stub = RecallItemStub(channels["RecallItem"])
    queries = [
        ItemQuery(itemid=c.item, shopid=c.shop, min_degree=n % 9) for n, c in enumerate(LOG[:256])
    ]
    expected = [EXPECTED.recall_item(q.shopid, q.itemid, q.min_degree) for q in queries]
    assert [_entries(stub.Recall(query)) for query in queries[:20]] == expected[:20]
    assert list(map(_entries, stub.BatchRecall(ItemQueries(queries=queries)).results)) == expected


def test_strategy_calls_single_and_batch(channels):
    stub = RecallStrategyStub(channels["RecallUser"])
    queries = [StrategyQuery(strategy="session", userid=c.user, limit=70) for c in LOG[:254]]
    queries += [StrategyQuery(strategy="popular", limit=1000), StrategyQuery(strategy="degree")]
    *results, refused = stub.BatchRecall(StrategyQueries(queries=queries)).results
    assert [len(result.items) for result in results] == [70] * 254 + [len(EXPECTED.degrees)]
    assert results[-1] == stub.Recall(queries[-2])
    assert "must be session, popular" in refused.refusal
    services = ProtoReflectionDescriptorDatabase(channels["RecallUser"]).get_services()
    assert "tinyrec.v1.RecallStrategy" in services


def test_user_calls_single_and_batch(channels):
    stub = RecallUserStub(channels["RecallUser"])
    queries = [UserQuery(userid=click.user, min_degree=n) for n, click in enumerate(LOG[:60])]
    expected = [EXPECTED.recall_user(query.userid, query.min_degree) for query in queries]
    assert [_entries(stub.Recall(query)) for query in queries[:20]] == expected[:20]
    assert list(map(_entries, stub.BatchRecall(UserQueries(queries=queries)).results)) == expected


def test_a_bad_query_fails_alone(channels):
    stub = RecallItemStub(channels["RecallItem"])
    good, bad = ItemQuery(itemid="7", shopid="1"), ItemQuery(itemid="7")
    refused, answered = stub.BatchRecall(ItemQueries(queries=[bad, good])).results
    assert "shopid" in refused.refusal
    assert _entries(answered) == EXPECTED.recall_item("1", "7")
    for call, request in (
        (stub.Recall, bad),
        (stub.BatchRecall, ItemQueries(queries=[good] * 257)),
    ):
        with pytest.raises(grpc.RpcError) as failure:
            call(request)
        assert failure.value.code() is grpc.StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("name", ["RecallItem", "RecallUser"])
def test_health_and_reflection(channels, name):
    service = f"tinyrec.v1.{name}"
    check = health_pb2_grpc.HealthStub(channels[name]).Check
    reply = check(health_pb2.HealthCheckRequest(service=service))
    assert reply.status == health_pb2.HealthCheckResponse.SERVING
    described = ProtoReflectionDescriptorDatabase(channels[name])
    assert service in described.get_services()
    assert described.FindFileContainingSymbol(service).package == "tinyrec.v1"


def test_the_committed_stubs_match_the_proto_file(tmp_path):
    subprocess.run([ROOT / "scripts/protos", tmp_path], check=True)
    written = {path.name: path.read_text() for path in (tmp_path / "protos").iterdir()}
    assert written == {path.name: path.read_text() for path in ROOT.glob("protos/*_pb2*")}
