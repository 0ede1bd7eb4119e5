"""One server process. Its argument is only a name for `ps`; its settings come on standard input."""

import gc

import msgspec
import uvloop

from tinyrec.serving.logs import log_as
from tinyrec.serving.status_routes import write_metrics_as
from tinyrec_app.servers.options import ChildSettings


def main() -> None:
    settings = msgspec.json.decode(input(), type=ChildSettings)
    log_as(settings.name, settings.options.log_format)
    write_metrics_as(settings.slot)
    if settings.name == "mixer":
        from tinyrec_app.servers.mixer_process import serve
    elif settings.name == "events":
        from tinyrec_app.servers.events_process import serve
    else:
        from tinyrec_app.servers.recall_process import serve
    # Requests leave few cycles, and looking for them among the modules would stall every client.
    gc.freeze()
    gc.set_threshold(20_000)
    uvloop.run(serve(settings))


if __name__ == "__main__":
    main()
