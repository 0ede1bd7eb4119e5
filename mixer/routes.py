"""The mixer's HTTP routes."""

from importlib.resources import files

import msgspec

from mixer.request import Request
from mixer.service import Mixer
from serving.errors import ServiceError
from serving.http_host import JsonHandler, Route


class _Recommend(JsonHandler):
    def initialize(self, mixer: Mixer) -> None:
        self._mixer = mixer

    async def get(self) -> None:
        try:
            # Not `get_argument`, which trims values and blanks their control characters.
            self.reply(await self._mixer.recommend(Request.parse(self.request.query_arguments)))
        except ServiceError as error:
            self.refuse(error)


def routes(mixer: Mixer) -> list[Route]:
    return [("/api/v1/recommend", _Recommend, {"mixer": mixer})]


def openapi() -> object:
    return msgspec.json.decode(files("mixer").joinpath("openapi.json").read_bytes())
