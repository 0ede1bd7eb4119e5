"""The cause of an outage names hosts, users and paths, which no page may learn."""

import json

from tests.processes import eventually, free_port, serving

ASKED = [
    ("GET", "/api/v1/recommend?strategy=bestsellers", None),
    ("GET", "/readyz", None),
    ("POST", "/api/v1/events", {"type": "view", "visitorid": "v", "itemid": "a"}),
]


def test_only_the_shop_s_server_and_the_log_are_told_why_the_database_is_away(tmp_path):
    place = f"127.0.0.1:{free_port()}/private"
    options = f"--database=postgresql://me:pw@{place}", "--allow-origin=https://shop.example"
    with serving(tmp_path, "mixer", "--event-workers=0", *options) as server:
        eventually(lambda: place in json.dumps(server.shop.get("/readyz")))
        for asked in ASKED:
            (status, to_page), (_, to_shop) = server.stranger.send(*asked), server.shop.send(*asked)
            assert (status, "private" in json.dumps(to_page)) == (503, False)
            assert place in to_shop["error"]["message"]
        assert place in server.output
