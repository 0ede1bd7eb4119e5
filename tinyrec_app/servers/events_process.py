"""The worker that `tinyrec serve` keeps beside its mixers."""

import logging
import os
import threading
from functools import partial

from tinyrec.background import stopped_on_leaving
from tinyrec.serving.processes import until_told_to_stop
from tinyrec.storage.database.urls import is_absent, parse_url
from tinyrec_app.servers.options import ChildSettings, ServeOptions

_LOOK_SECONDS = 0.3


async def serve(settings: ChildSettings) -> None:
    with stopped_on_leaving(partial(_work, settings.options)):
        await until_told_to_stop()


def _work(options: ServeOptions, stop: threading.Event) -> None:
    # A shop that has no database yet pays for none of the imports.
    while is_absent(parse_url(options.database_url)) and not options.kafka:
        if stop.wait(_LOOK_SECONDS):
            return
    try:
        from tinyrec_app.servers.event_worker import run_worker

        run_worker(options.database_url, options.kafka, options.redis_url, stop)
    except Exception:
        logging.exception("the worker failed")
        os._exit(1)  # and the parent starts another
