"""What only the JavaScript client has: its package, the end of a Node process, and browsers."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from tinyrec_client import Client

from clients.generator.javascript import PACKAGE, TSC
from tests.browsers import checked_page, firefox_on_release
from tests.clients.faulty_proxy import DROP, STALL, Answer
from tests.clients.shop import KEY, unique
from tests.processes import ENVIRONMENT, eventually
from tests.slow import on_release

pytestmark = pytest.mark.servers


def run(folder, *command):
    environment = ENVIRONMENT | {"TINYREC_SERVER_KEY": KEY}
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, encoding="utf-8", timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def node(program, folder=PACKAGE):
    """Within its own folder, a package can be imported by its name."""
    return run(folder, "node", "--input-type=module", "--eval", program)


def with_client(proxy, program, batching="{}"):
    return node(f"""
        import {{ ServerClient }} from "tinyrec-client";
        const settings = {{ serverKey: "{KEY}", batching: {batching} }};
        const client = new ServerClient("{proxy.url}", settings);
        {program}
    """)


@pytest.mark.parametrize("source", ["archive", on_release("folder")])
def test_it_installs_with_its_types_and_runs_the_manuals_example(shop, tmp_path, source):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    npm = ("npm", "--offline", "--no-audit", "--silent")
    package = run(tmp_path, *npm, "pack", PACKAGE).stdout if source == "archive" else PACKAGE
    run(tmp_path, *npm, "install", str(package).strip())
    assert [path.name for path in tmp_path.glob("node_modules/[!.]*")] == ["tinyrec-client"]

    shutil.copy(Path(__file__).with_name("usage.ts"), tmp_path)
    strictly = ("--strict", "--exactOptionalPropertyTypes", "--noEmit", "--module", "nodenext")
    run(tmp_path, *TSC, *strictly, "usage.ts")

    done = node(shop.manual_examples("js")[0], tmp_path)
    assert done.stdout.count("'The ") == 4
    assert Client(shop.url, KEY).user_token("17") in done.stdout


def test_node_sends_its_last_events_as_it_ends(proxy):
    proxy.faults.append(DROP)
    with_client(proxy, 'client.track({ type: "view", id: "last" });', "{ interval: 600_000 }")
    assert [request.json[0]["id"] for request in proxy.requests] == ["last", "last"]


@pytest.mark.parametrize("end", ["process.exit()", "await client.close({ timeout: 50 })"])
def test_node_reports_what_it_could_not_send_and_does_not_hang(proxy, end):
    proxy.lasting_fault = STALL
    done = with_client(proxy, f'client.track({{ type: "view" }}); {end}', "{ timeout: 600_000 }")
    assert done.stderr.count("1 events may be lost") == 1


@pytest.mark.release
def test_node_ends_while_the_server_is_away(proxy):
    proxy.lasting_fault = Answer(503)
    assert "1 events may be lost" in with_client(proxy, 'client.track({ type: "view" })').stderr


def test_cancelling_bad_values_and_what_a_log_would_show(proxy):
    proxy.lasting_fault = STALL
    program = """
        const show = (error) => console.log(error.name);
        await client.recommend({}, { signal: AbortSignal.timeout(20) }).catch(show);
        await client.putItems([{ item: "mug", price: NaN }]).catch(show);
        await client.forgetPerson("..").catch(show);
        await client.liveReport({ timeOut: 5 }).catch(show);
        const error = await client.liveReport({ timeout: 20 }).catch((error) => error);
        console.dir([client, error], { showHidden: true, depth: 9 });
    """
    shown = with_client(proxy, program).stdout
    assert shown.split()[:4] == ["TimeoutError", "TypeError", "TypeError", "TypeError"]
    assert "gave no answer in 20 ms" in shown
    assert KEY not in shown


# In a page of another origin


def open_site(page, site, url, batching="{ interval: 600_000 }"):
    page.goto(site)
    page.evaluate(f"""async () => {{
        window.module = await import("/tinyrec-client.js");
        window.client = new module.Client("{url}", {{ timeout: 30_000, batching: {batching} }});
    }}""")


@pytest.mark.browser
@firefox_on_release
def test_the_manuals_page_speaks_for_its_customer(any_page, site, shop):
    userid = unique("u")
    customer = {"userid": userid, "user_token": Client(shop.url, KEY).user_token(userid)}
    any_page.goto(site)
    example = f"const customer = {json.dumps(customer)};\n{shop.manual_examples('js')[1]}"
    any_page.add_script_tag(content=example, type="module")
    link = any_page.get_by_text("The ").first
    clicked = link.text_content().removeprefix("The ")
    link.click()
    eventually(lambda: len(shop.events_of(userid)) == 2)
    events = {event["type"]: event for event in shop.events_of(userid)}
    assert (events["click"]["slot"], events["click"]["items"][0]["itemid"]) == ("home", clicked)
    assert len(events["impression"]["items"]) == 8


@pytest.mark.browser
@firefox_on_release
def test_the_last_batch_outlives_the_page_though_one_event_is_bad(any_page, site, shop):
    visitor = unique("v")
    open_site(any_page, site, shop.url, "{ interval: 600_000, onLost() {} }")
    any_page.evaluate(
        """(visitorid) => {
            for (const type of ["view", "click", "view"]) client.track({ type, visitorid });
            addEventListener("pagehide", () => client.track({ type: "login", visitorid }));
        }""",
        visitor,
    )
    any_page.goto("about:blank")

    def kinds():
        return sorted(event["type"] for event in shop.events_of(f"visitor:{visitor}"))

    eventually(lambda: kinds() == ["login", "view", "view"])


@pytest.mark.browser
@pytest.mark.release
def test_nothing_is_lost_when_firefox_stops_a_leaving_pages_script(firefox, site, shop):
    visitor = unique("v")
    with checked_page(firefox) as page:
        open_site(page, site, shop.url)
        page.evaluate(
            "visitorid => [1, 2].map(() => client.track({ type: 'view', visitorid }))", visitor
        )
        page.evaluate(Path(__file__).with_name("slow_fetch.js").read_text())
        page.goto("about:blank")
        eventually(lambda: len(shop.events_of(f"visitor:{visitor}")) == 2)


@pytest.mark.browser
@firefox_on_release
def test_a_page_needs_no_preflight_retries_and_cannot_be_a_server(any_page, site, shop, proxy):
    visitor = unique("v")
    open_site(any_page, site, proxy.url)
    proxy.faults += [DROP, DROP]
    results = any_page.evaluate(
        """async (visitorid) => {
            const now = Date.now;
            Date.now = () => now() - 9 * 86_400_000; // the server refuses a page's old events
            const { accepted } = await client.sendEvents([{ type: "view", visitorid }]);
            const { slots } = await client.page({ slots: ["home"] });
            const code = await client.recommend({ slot: "no" }).catch((error) => error.code);
            const make = async (Kind) => new Kind(location.origin, { serverKey: "key" });
            const kinds = [module.ServerClient, module.Client];
            const advice = await Promise.all(kinds.map((Kind) => make(Kind).catch(String)));
            return [accepted, slots.home.items.length, code, ...advice];
        }""",
        visitor,
    )
    assert results[:3] == [1, 8, "not_found"]
    assert "must stay on a server" in results[3]
    assert "takes no server key" in results[4]
    assert [request.method for request in proxy.requests] == ["POST"] * 5
    assert len(shop.events_of(f"visitor:{visitor}")) == 1
