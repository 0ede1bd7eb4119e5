"""The contact job and its routes, inside the test's own process."""

import asyncio
import json
from contextlib import closing
from urllib.parse import urlencode

from hbase_schema.contacts import CONTACTS, FORMAT, PAGES
from mapreduce.budget import Budget
from mapreduce.contacts.job import ContactJob
from mapreduce.hadoop.options import HadoopOptions
from tests.tinyrec.contacts.brute_force import HEADER, LANGUAGES
from tinyrec.contacts.ranks import ContactRanks, Pages
from tinyrec.contacts.routes import ContactRoutes
from tinyrec.readers.progress import Unwatched
from tinyrec.readers.tweets import StreamFormat
from tinyrec.serving.cache import Cache
from tinyrec.serving.http_messages import HttpRequest
from tinyrec.serving.routes import routes_of
from tinyrec.serving.store_reads import StoreReads
from tinyrec.storage.stores.live_generation import LiveGeneration
from tinyrec.storage.stores.urls import open_store
from tinyrec_app.contact_build import ContactBuild
from tinyrec_app.datasets import CONTACT_DATA
from tinyrec_app.generation_loads import Load
from tinyrec_app.runners import Runner


def build(store_url, *paths, block_bytes=1 << 24, **settings):
    """Return the summary."""
    job = ContactJob(stream=StreamFormat(languages=tuple(LANGUAGES)), max_bad=0.05, **settings)
    runner = Runner("local", Budget(1, block_bytes), HadoopOptions())
    store = open_store(store_url)
    load = Load(store=store, progress=Unwatched(), note=print, dataset=CONTACT_DATA)
    return ContactBuild(job, runner, load).run(list(map(str, paths)))[1]


def stored_pages(store_url):
    reader = LiveGeneration(open_store(store_url), CONTACTS, FORMAT).refresh().snapshot.reader
    keys = sorted(reader.keys(PAGES))
    return dict(zip(keys, reader.heads(PAGES, keys), strict=True))


def ask(store_url, queries, route="/q2"):
    """Each query's body. They are all under way at once."""

    async def ask_all():
        live = LiveGeneration(open_store(store_url), CONTACTS, FORMAT).refresh()
        with closing(StoreReads("test")) as reads:
            ranks = ContactRanks(Pages(live, Cache("test", 1 << 20), reads, 60))
            [declared] = (one for one in routes_of(ContactRoutes) if one.path == route)
            answer = declared.bound_to(ContactRoutes(ranks, HEADER.strip()))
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
