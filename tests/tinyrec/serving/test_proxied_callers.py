"""A proxy on the same host connects from loopback. Its callers must not be trusted for that."""

import pytest
from tornado.httputil import HTTPHeaders

from tests.processes import serving
from tinyrec.serving.rates import is_client_forwarded, is_through_proxy

FOR_THE_SHOP = "/api/v1/reports/live"
SIGNS = [
    {"x-forwarded-for": "203.0.113.9"},
    {"X-Forwarded-For": "127.0.0.1"},
    {"X-Forwarded-Proto": "https"},
    {"X-Forwarded-Host": "recommend.shop.example"},
    {"X-Real-IP": "203.0.113.9"},
    {"Forwarded": "for=203.0.113.9"},
    {"Via": "1.1 proxy"},
]


@pytest.mark.parametrize(("options", "status"), [([], 401), (["--trust-network"], 200)])
def test_only_trust_network_vouches_for_a_proxy_s_callers(tmp_path, options, status):
    with serving(tmp_path, "mixer", "--event-workers=0", *options) as server:
        assert server.get(FOR_THE_SHOP)[0] == 200
        replies = [server.send("GET", FOR_THE_SHOP, None, sign) for sign in SIGNS]
        assert [reply[0] for reply in replies] == [status] * len(SIGNS)
        if status == 401:
            said = replies[0][1]["error"]["message"]
            assert said.endswith("Set TINYREC_SERVER_KEY (forwarded for 203.0.113.9)")
        admin = {"Authorization": f"Bearer {server.admin_token}", **SIGNS[0]}
        assert server.send("GET", FOR_THE_SHOP, None, admin)[0] == 200


@pytest.mark.parametrize(
    ("peer", "lines", "is_proxied"),
    [
        ("172.18.0.1", "", False),
        ("172.18.0.5", "X-Forwarded-For: 172.18.0.1", False),
        ("172.18.0.1", "X-Forwarded-For: 203.0.113.9", True),
        ("172.18.0.5", "X-Forwarded-For: 10.0.0.7\r\nX-Forwarded-For: 172.18.0.1", True),
        ("172.18.0.5", "X-Forwarded-For: 172.18.0.1\r\nX-Forwarded-Proto: https", True),
        ("127.0.0.1", "X-Forwarded-For: 172.18.0.1", True),
        ("::ffff:127.0.0.1", "X-Forwarded-For: 172.18.0.1", True),
    ],
)
def test_the_containers_own_balancer_is_no_way_in_from_outside(peer, lines, is_proxied):
    assert is_through_proxy(peer, HTTPHeaders.parse(lines)) == is_proxied


@pytest.mark.parametrize(
    ("peer", "forwarded", "is_known"),
    [
        ("127.0.0.1", "unknown, 203.0.113.9", True),
        ("127.0.0.1", "unknown", False),
        ("127.0.0.1", "", False),
        ("198.51.100.1", "203.0.113.9", False),
    ],
)
def test_whether_a_proxy_has_named_its_caller(peer, forwarded, is_known):
    assert is_client_forwarded(peer, {"X-Forwarded-For": forwarded}) == is_known
