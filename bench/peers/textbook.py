"""The click job as a textbook would write it for mrjob: three steps, and a line for each pair."""

import heapq
import json
from collections.abc import Iterator
from typing import Any

from mrjob.job import MRJob
from mrjob.step import MRStep

_WINDOW, _DAY, _KEEP, _CLICK = 3600, 86_400, 50, 2
_Lines = Iterator[tuple[Any, Any]]


class Textbook(MRJob):  # type: ignore[misc]
    def steps(self) -> list[Any]:
        return [
            MRStep(mapper=self.clicks, reducer=self.pairs),
            MRStep(reducer=self.degrees),
            MRStep(reducer=self.neighbours),
        ]

    def clicks(self, _: None, line: str) -> _Lines:
        record = json.loads(line)
        if record["operation"] == _CLICK:
            time = record["timestamp"]
            for entry in record["items"]:
                item = f"{entry['shopid']} {entry['itemid']}"
                yield (record["userid"], time // _DAY), (time, item)

    def pairs(self, _: Any, clicks: Iterator[tuple[int, str]]) -> _Lines:
        in_order, close = sorted(clicks), set()
        for index, (time, item) in enumerate(in_order):
            for later in range(index + 1, len(in_order)):
                other_time, other = in_order[later]
                if other_time - time >= _WINDOW:
                    break
                if other != item:
                    close.add((item, other) if item < other else (other, item))
        for pair in close:
            yield pair, 1

    def degrees(self, pair: tuple[str, str], ones: Iterator[int]) -> _Lines:
        degree = sum(ones)
        yield pair[0], (-degree, pair[1])
        yield pair[1], (-degree, pair[0])

    def neighbours(self, item: str, others: Iterator[tuple[int, str]]) -> _Lines:
        yield item, [(other, -negated) for negated, other in heapq.nsmallest(_KEEP, others)]


if __name__ == "__main__":
    Textbook.run()
