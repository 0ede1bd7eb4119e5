"""What the build's files said that users did."""

from collections.abc import Sequence

from hbase_schema.histories import HISTORIES, history_in_user_row
from hbase_schema.rows import USERS, row_key
from hbase_schema.strategies import top_clicks
from tinyrec.storage.stores.generations import Generation
from tinyrec.storage.stores.store import GenerationReader


def has_histories(generation: Generation) -> bool:
    """One that was built from the database alone leaves them all to the database."""
    inputs = generation.settings.get("inputs") or {}
    return bool(inputs.get("logs") or inputs.get("orders") or not inputs.get("stored"))


def read_histories(
    generation: Generation, reader: GenerationReader, userids: Sequence[str]
) -> list[bytes]:
    """As rows of `HISTORIES`. A generation that lacks that table has only the users' rows."""
    keys = list(map(row_key, userids))
    if generation.rows.get(HISTORIES):
        return reader.heads(HISTORIES, keys)
    if not has_histories(generation):
        return [b""] * len(keys)
    heads = reader.heads(USERS, keys)
    return [history_in_user_row(head, list(top_clicks(head))) for head in heads]
