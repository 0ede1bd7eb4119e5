"""A recommendation request, checked."""

from dataclasses import dataclass

from mixer.options import NO_OPTIONS, Options
from protos.limits import MAX_DEGREE, MAX_ID_BYTES
from ranking.lists import DEGREE, LIST_LENGTH
from serving.arguments import Arguments, invalid, number_argument, text_argument


@dataclass(frozen=True, slots=True)
class Request:
    """An id that was not given is empty."""

    itemid: str
    shopid: str
    userid: str
    min_degree: int
    limit: int
    options: Options = NO_OPTIONS

    @classmethod
    def parse(cls, arguments: Arguments) -> "Request":
        request = cls(
            text_argument(arguments, "itemid", MAX_ID_BYTES),
            text_argument(arguments, "shopid", MAX_ID_BYTES),
            text_argument(arguments, "userid", MAX_ID_BYTES),
            number_argument(arguments, "min_degree", default=1, least=0, most=MAX_DEGREE),
            number_argument(arguments, "limit", default=LIST_LENGTH, least=1, most=LIST_LENGTH),
            Options.parse(arguments),
        )
        if not (request.itemid or request.userid) and request.options.strategy == DEGREE:
            raise invalid("give itemid, userid or both")
        return request
