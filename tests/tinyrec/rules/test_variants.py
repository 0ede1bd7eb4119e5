"""The hash that gives a person a variant."""

from collections import Counter

import pytest

from tinyrec.experiments.inference import sample_ratio_p
from tinyrec.rules.variants import VariantSplit

NUMBERED = [str(10_000_000 + n) for n in range(30_000)]


@pytest.mark.parametrize("weights", [(1, 1), (45, 45, 10), (1, 999), (1,) * 10])
def test_even_ids_that_count_up_are_split_as_planned(weights):
    found = Counter(map(VariantSplit("0123456789abcdef", weights).variant_of, NUMBERED))
    assert sample_ratio_p([found[n] for n in range(len(weights))], weights) > 0.01


def test_one_experiment_says_nothing_of_another():
    one, other = VariantSplit("0" * 16, (1, 1)), VariantSplit("0" * 15 + "1", (1, 3))
    found = Counter((one.variant_of(person), other.variant_of(person)) for person in NUMBERED)
    assert sample_ratio_p([found[pair] for pair in sorted(found)], (1, 3, 1, 3)) > 0.01


def test_no_release_moves_anybody():
    split = VariantSplit("0123456789abcdef", (2, 1, 1))
    assert "".join(str(split.variant_of(f"é{n}")) for n in range(24)) == "020001201200111000022001"
