import random

import pytest

from tinyrec.rules.active_rules import Spare


@pytest.mark.parametrize(("hidden", "most_spare"), [(0.01, 10), (0.1, 20), (0.5, 90)])
def test_few_lists_run_out_and_a_batch_that_does_causes_no_overshoot(hidden, most_spare):
    rng, spare, asked, retries = random.Random(0), Spare(), [], 0
    for batch in range(250):
        asked.append(items := spare.items(50))
        for _ in range(64):
            if sum(rng.random() < hidden for _ in range(50 + items)) > items:
                spare.ran_out(50, items)
                retries += batch >= 50
            else:
                spare.was_enough()
    assert max(asked) <= most_spare
    assert retries < 0.02 * 200 * 64
