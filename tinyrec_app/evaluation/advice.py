"""A task's scores in one sentence: what to use, by how much it wins, and how sure that is."""

from collections.abc import Mapping

from mixer.sources import STRATEGIES
from tinyrec_app.evaluation.questions import Task
from tinyrec_app.evaluation.results import Advice, Scores
from tinyrec_app.evaluation.rivals import BEST_SELLERS, FAVOURITES
from tinyrec_app.evaluation.scores import Sheet

_BASELINES = {BEST_SELLERS: "recent best sellers", FAVOURITES: "their own most frequent items"}
FEW_USERS = 30


def advise(
    task: Task,
    sheets: Mapping[str, Sheet],
    scores: Mapping[str, Scores],
    spelled: Mapping[str, str],
) -> Advice:
    """`spelled` has each strategy, with the options that it was asked with."""
    usable = [name for name in spelled if task.has_item or not STRATEGIES[name].needs_id]
    best, *others = sorted(usable or spelled, key=lambda name: -scores[name].ndcg)
    baseline = max(filter(scores.__contains__, _BASELINES), key=lambda name: scores[name].ndcg)
    gain, ours, theirs = sheets[best].gain_over(sheets[baseline]), scores[best], scores[baseline]
    use, rival = spelled[best], _BASELINES[baseline]
    figures = f"NDCG {ours.ndcg:.3f} against {theirs.ndcg:.3f}"
    if gain.ndcg <= 0:
        sentence = f"use {use}, though it does no better than {rival} ({figures})"
        return Advice(best, gain, f"{task.page}, {sentence}.")
    margin = f"{ours.ndcg / theirs.ndcg:.2f} times as well as" if theirs.ndcg else "better than"
    if not gain.is_clear or sheets[best].users < FEW_USERS:
        sureness = "but that could be chance"
    elif others and not sheets[best].gain_over(sheets[others[0]]).is_clear:
        sureness = f"which is beyond chance, though {others[0]} may be as good"
    else:
        sureness = "which is beyond chance"
    sentence = f"use {use}: it predicts {task.title} {margin} {rival} ({figures}), {sureness}"
    return Advice(best, gain, f"{task.page}, {sentence}.")
