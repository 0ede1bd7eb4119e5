"""The contact job and its routes, inside the test's own process."""

import asyncio
import json
from contextlib import closing
from urllib.parse import urlencode

from contact_rank.pages import Pages
from contact_rank.routes import routes
from contact_rank.service import ContactRanks
from hbase_schema.contacts import CONTACTS, FORMAT, PAGES
from mapreduce.budget import Budget
from mapreduce.contacts.job import ContactJob
from mapreduce.hadoop.options import HadoopOptions
from readers.progress import Unwatched
from readers.tweets import StreamFormat
from recall.reads import Reads
from serving.cache import Cache
from serving.http_messages import HttpRequest
from stores.live import Live
from stores.urls import open_store
from tests.contacts.brute_force import HEADER, LANGUAGES
from tinyrec.contact_building import ContactBuild
from tinyrec.datasets import CONTACT_DATA
from tinyrec.loading import Load
from tinyrec.running import Runner


def build(store_url, *paths, block_bytes=1 << 24, **settings):
    """Return the summary."""
    job = ContactJob(stream=StreamFormat(languages=tuple(LANGUAGES)), max_bad=0.05, **settings)
    runner = Runner("local", Budget(1, block_bytes), HadoopOptions())
    store = open_store(store_url)
    load = Load(store=store, progress=Unwatched(), note=print, dataset=CONTACT_DATA)
    return ContactBuild(job, runner, load).run(list(map(str, paths)))[1]


def stored_pages(store_url):
    reader = Live(open_store(store_url), CONTACTS, FORMAT).refresh().snapshot.reader
    keys = sorted(reader.keys(PAGES))
    return dict(zip(keys, reader.heads(PAGES, keys), strict=True))


def ask(store_url, queries, route="/q2"):
    """Each query's body. They are all under way at once."""

    async def ask_all():
        live = Live(open_store(store_url), CONTACTS, FORMAT).refresh()
        with closing(Reads("test")) as reads:
            ranks = ContactRanks(Pages(live, Cache("test", 1 << 20), reads, 60))
            answer = routes(ranks, HEADER.strip())[route]
            listed = [{name: [value.encode()] for name, value in q.items()} for q in queries]
            replies = await asyncio.gather(*(answer(HttpRequest("", 0, q)) for q in listed))
        return [reply.body for reply in replies]

    return asyncio.run(ask_all())


def contacts(store_url, user_id, type="both", phrase="unsaid", hashtag="unused"):
    """By id, in the order of the reply."""
    query = {"user_id": str(user_id), "type": type, "phrase": phrase, "hashtag": hashtag}
    [body] = ask(store_url, [query], "/api/v1/contacts")
    return {int(one["user_id"]): one for one in json.loads(body)["contacts"]}


def q2(server, **query):
    response, body = server.request(f"/q2?{urlencode(query)}")
    assert response.status == 200, body
    return body
