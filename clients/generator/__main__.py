from pathlib import Path

from clients.generator.api import Api
from clients.generator.javascript import declarations, javascript_files
from clients.generator.python import python_files
from tinyrec_app.servers.api import document


def _write(files: dict[Path, str]) -> None:
    for path, text in files.items():
        path.write_text(text, "utf-8")


api = Api(document())
_write(python_files(api) | javascript_files(api))
_write(declarations())  # last, since they are made from the module
