import asyncio
import time

import grpc

from tests.processes import eventually, free_port
from tinyrec.serving.grpc_host import host_grpc


async def _late(_, context):
    time.sleep(context.time_remaining())
    return b""


async def _broken(_, __):
    raise ValueError("a fault of our own")


def test_a_reply_at_its_deadline_logs_nothing_but_a_fault_does(caplog):
    address = f"127.0.0.1:{free_port()}"
    methods = {"Late": _late, "Broken": _broken}
    handlers = {name: grpc.unary_unary_rpc_method_handler(call) for name, call in methods.items()}

    def register(server):
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", handlers)])

    def call_all():
        with grpc.insecure_channel(address) as channel:
            grpc.channel_ready_future(channel).result(10)
            late, broken = (channel.unary_unary(f"/Test/{name}") for name in methods)
            for _ in range(50):
                for call in [late.future(b"", timeout=0.03) for _ in range(20)]:
                    call.exception()
            broken.future(b"").exception()

    async def serve():
        async with host_grpc(address, "Test", register):
            await asyncio.to_thread(call_all)

    asyncio.run(serve())
    assert [record.exc_info[0] for record in caplog.records] == [ValueError]


def test_calls_past_the_limit_are_refused_and_abandoned_ones_free_their_place(monkeypatch):
    monkeypatch.setattr("tinyrec.serving.grpc_host._MAX_CALLS", 3)
    address, begun = f"127.0.0.1:{free_port()}", []

    async def wait(request, _):
        begun.append(request)
        await asyncio.sleep(int(request))
        return b"done"

    def register(server):
        handlers = {"Wait": grpc.unary_unary_rpc_method_handler(wait)}
        server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler("Test", handlers)])

    def call_all():
        with grpc.insecure_channel(address) as channel:
            call = channel.unary_unary("/Test/Wait")
            for _ in range(3):
                begun.clear()
                held = [call.future(b"60") for _ in range(3)]
                eventually(lambda: len(begun) == 3)
                for _ in range(5):
                    refusal = call.future(b"0", timeout=30).exception()
                    assert refusal.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
                for abandoned in held:
                    abandoned.cancel()
                eventually(lambda: not call.future(b"0", timeout=30).exception())
                time.sleep(0.2)

    async def serve():
        async with host_grpc(address, "Test", register):
            await asyncio.to_thread(call_all)

    asyncio.run(serve())
