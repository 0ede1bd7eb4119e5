"""`python -m bench.similar`: how good `similar` is on public data. It needs the extra `bench`."""

import csv
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from math import log2
from pathlib import Path
from statistics import mean, stdev
from typing import Any
from urllib.parse import quote

import click
import numpy as np

from bench.measure import TINYREC, build, run, scratch
from bench.public_data import rows_in
from bench.servers import Server, serving
from bench.turns import ROUTE, reply

Pair = tuple[str, str]
"""An item, and the one that came next."""
Lists = dict[str, list[str]]

_K = 10
_MODEL = "Xenova/all-MiniLM-L6-v2"
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("beauty", type=_FOLDER)
@click.option("--embeddings", is_flag=True, help=f"Score {_MODEL} too, which it downloads.")
def unclicked(beauty: Path, embeddings: bool) -> None:
    """A tenth of the products get no clicks. How often is one of them found as a user's last item?

    BEAUTY has items.csv.gz and reviews.csv.gz. The build lacks each user's last two items.
    """
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = {
        r["item_id"]: f"{r['title']} {r['category']}" for r in rows_in(beauty / "items.csv.gz")
    }
    cold = set(random.Random(0).sample(sorted(texts), len(texts) // 10))
    trails = defaultdict[str, list[dict[str, str]]](list)
    for row in rows_in(beauty / "reviews.csv.gz"):
        trails[row["user_id"]].append(row)
    pairs = [(trail[-2]["item_id"], trail[-1]["item_id"]) for trail in trails.values()]
    asked = sorted({item for item, _ in pairs})
    tfidf = TfidfVectorizer().fit_transform(texts.values())
    lists = {"TF-IDF": _nearest(list(texts), asked, lambda rows: (tfidf[rows] @ tfidf.T).toarray())}
    if embeddings:
        vectors = _embed(list(texts.values()))
        lists["embeddings"] = _nearest(list(texts), asked, lambda rows: vectors[rows] @ vectors.T)
        lists["TF-IDF + embeddings"] = _nearest(
            list(texts), asked, lambda r: (tfidf[r] @ tfidf.T).toarray() + vectors[r] @ vectors.T
        )
    with scratch() as folder:
        run([*TINYREC, "items", "load", str(beauty / "items.csv.gz")], folder)
        with serving(folder) as server:
            lists["similar, no build"] = _served(server, asked)
        clicks = (row for trail in trails.values() for row in trail[:-2])
        _write(folder / "clicks.csv", [row for row in clicks if row["item_id"] not in cold])
        build(folder, "clicks.csv")
        with serving(folder) as server:
            lists["similar"] = _served(server, asked)
    for title, is_cold in ("with no clicks", True), ("with clicks", False):
        some = [pair for pair in pairs if (pair[1] in cold) == is_cold]
        click.echo(f"Next items {title}: {len(some):,}")
        for name, own in lists.items():
            click.echo(f"  {name:22}{_scores(some, own, lists['TF-IDF'])}")


@main.command()
@click.argument("retail", type=_FOLDER)
def read(retail: Path) -> None:
    """Print the lists of 20 products drawn from the daily files of Online Retail, to be read."""
    lines = [row for path in sorted(retail.iterdir()) for row in rows_in(path) if row["CustomerID"]]
    titles = defaultdict[str, Counter[str]](Counter)
    for line in lines:
        titles[line["StockCode"]][line["Description"].strip()] += 1
    with scratch() as folder:
        items = [{"item": item, "title": own.most_common(1)[0][0]} for item, own in titles.items()]
        _write(folder / "items.csv", items)
        run([*TINYREC, "items", "load", "items.csv"], folder)
        build(folder, str(retail), "--columns=user=CustomerID,item=StockCode,time=InvoiceDate")
        with serving(folder) as server:
            for item in random.Random(0).sample(items, 20):
                path = f"{ROUTE}strategy=similar&limit=6&details=true&itemid={quote(item['item'])}"
                listed = (one["title"] for one in reply(server, path)["items"])
                click.echo("\n    ".join([item["title"], *listed]))


def _write(path: Path, rows: list[dict[str, str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)


def _served(server: Server, asked: Sequence[str]) -> Lists:
    path = f"{ROUTE}strategy=similar&limit={_K}&itemid="
    return {item: [one["itemid"] for one in reply(server, path + item)["items"]] for item in asked}


def _nearest(items: list[str], asked: Sequence[str], cosines: Callable[[list[int]], Any]) -> Lists:
    row_of, lists = {item: row for row, item in enumerate(items)}, {}
    for start in range(0, len(asked), 500):
        some = asked[start : start + 500]
        for item, scores in zip(some, cosines([row_of[item] for item in some]), strict=True):
            scores[row_of[item]] = -np.inf
            best = np.argpartition(-scores, _K)[:_K]
            lists[item] = [items[row] for row in best[np.argsort(-scores[best])]]
    return lists


def _embed(texts: list[str]) -> Any:
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(_MODEL, "tokenizer.json")).compile()
    model, parts = InferenceSession(hf_hub_download(_MODEL, "onnx/model.onnx")), []
    for start in range(0, len(texts), 32):
        encoded = tokenizer.encode_batch(texts[start : start + 32])
        ids, mask = (
            np.array([e.ids for e in encoded]),
            np.array([e.attention_mask for e in encoded]),
        )
        given = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        parts.append((model.run(None, given)[0] * mask[:, :, None]).sum(axis=1))
    vectors = np.concatenate(parts)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _scores(pairs: list[Pair], lists: Lists, peer: Lists) -> str:
    """With the gain in hits over the peer, and two standard errors of that."""
    ranks = [lists[item].index(next_) + 1 if next_ in lists[item] else 0 for item, next_ in pairs]
    gains = [bool(n) - (next_ in peer[item]) for n, (item, next_) in zip(ranks, pairs, strict=True)]
    ndcg = mean(1 / log2(rank + 1) if rank else 0 for rank in ranks)
    gain = f"{mean(gains):+.4f} ± {2 * stdev(gains) / len(gains) ** 0.5:.4f}"
    return f"HR@{_K} {mean(map(bool, ranks)):.4f} ({gain})  NDCG@{_K} {ndcg:.4f}"


if __name__ == "__main__":
    main()
