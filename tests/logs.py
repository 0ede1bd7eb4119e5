"""Click logs for tests: the worked example, and random ones full of edge cases."""

import csv
import json
import random

from hypothesis import strategies as st

from tests.brute_force import Click

MIDNIGHT = 1633046400
WORKED_EXAMPLE = [
    Click("1", "3", "A", 1633000100),
    Click("1", "3", "B", 1633000200),
    Click("1", "3", "D", 1633000300),
    Click("1", "3", "C", 1633050000),
    Click("2", "3", "A", 1633000200),
    Click("2", "3", "D", 1633000300),
    Click("2", "3", "C", 1633005100),
]
SHOPS = ["1", "10", "2", "é"]
ITEMS = ["7", "007", "70", "a", "A", "a ", "a:b", 'q"t', "t\tb", "商品", "\uffee", "😀", "+&=%"]
ITEMS += [str(2**63 - 1), str(2**63 - 2), str(2**64 - 1)]
USERS = ["1", "01", "ü", "U", "u", str(2**64 - 1), str(2**64 - 2)]

# Around midnight, and whole windows apart give or take a second.
_times = st.builds(
    lambda hours, nudge: MIDNIGHT + 3600 * hours + nudge,
    st.sampled_from([-25, -2, -1, 0, 1, 2, 3, 24]),
    st.sampled_from([-1, 0, 0, 1, 0.5, 1799, 1800, 3599]),
)
awkward_logs = st.lists(
    st.builds(Click, *map(st.sampled_from, (USERS, SHOPS, ITEMS)), _times)
    | st.builds(
        Click, st.sampled_from(USERS[:2]), st.just("1"), st.sampled_from(ITEMS[:3]), _times
    ),
    min_size=8,
    max_size=120,
)


def dense_log(seed, clicks=4000, users=40):
    """Long enough for lists over 50, users over 20 items, and one item that everybody clicks."""
    rng = random.Random(seed)
    items = [(shop, item) for shop in SHOPS for item in [*ITEMS, *map(str, range(100, 130))]]
    people = [*USERS, *(f"user{n}" for n in range(users))]
    return [
        Click(
            rng.choice(people),
            *items[int(len(items) * rng.random() ** 3)],
            MIDNIGHT + 600 * rng.randrange(-30, 30) + rng.choice([-1, 0, 0, 1]),
        )
        for _ in range(clicks)
    ]


def sparse_log(seed, users=1500):
    """Too many items for a few seconds of load to have them all cached, and short lists."""
    rng = random.Random(seed)
    return [
        Click(f"user{user}", "1", str(rng.randrange(users)), MIDNIGHT + second)
        for user in range(users)
        for second in range(3)
    ]


def tracking_line(click, operation=2):
    def value(text):
        return int(text) if text.isdigit() and text[0] != "0" else text

    entry = {"itemid": value(click.item), "shopid": value(click.shop), "discount": 0}
    record = {"userid": value(click.user), "timestamp": click.time, "operation": operation}
    return json.dumps({**record, "items": [entry]}, ensure_ascii=False) + "\n"


def write_tracking_log(path, clicks):
    path.write_text("".join(map(tracking_line, clicks)), encoding="utf-8")
    return path


def write_csv(path, clicks):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("userid", "shopid", "itemid", "timestamp"), *clicks])
    return path
