"""Each example of the specification, and the rules that it gives no example of."""

from math import log

import pytest

from tests.tinyrec.contacts.streams import tweet, user, write_stream
from tests.tinyrec.contacts.system import ask, build, contacts
from tinyrec.serving.errors import ServiceError


@pytest.fixture
def built(tmp_path, store_url):
    def build_from(*records, **settings):
        build(store_url, write_stream(tmp_path / "tweets", records), **settings)
        return store_url

    return build_from


def test_a_contact_tweet_belongs_to_both_of_its_users(built):
    store = built(
        tweet(1, 15618, "cloud", reply=15213),
        tweet(2, 15640, "computing", retweet=15319),
        tweet(3, 15513, "is", reply=15213),
        tweet(4, 15513, "fun"),
    )
    expected = {
        15213: {15618: "cloud", 15513: "is"},
        15513: {15213: "is"},
        15319: {15640: "computing"},
        15618: {15213: "cloud"},
        15640: {15319: "computing"},
    }
    for user_id, tweets in expected.items():
        assert {n: one["tweet"] for n, one in contacts(store, user_id).items()} == tweets


@pytest.mark.parametrize(
    ("replies", "replies_back", "retweets", "score"),
    [(4, 0, 3, 2.485), (2, 1, 0, 1.946), (0, 0, 1, 0.693), (0, 0, 0, 0)],
)
def test_interaction_score(built, replies, replies_back, retweets, score):
    store = built(
        tweet(99, 1, reply=3),
        *(tweet(10 + n, 1, reply=2) for n in range(replies)),
        *(tweet(20 + n, 2, reply=1) for n in range(replies_back)),
        *(tweet(30 + n, 1, retweet=2) for n in range(retweets)),
    )
    assert round(contacts(store, 1).get(2, {}).get("interaction_score", 0), 3) == score


def test_hashtag_score(built):
    posted = {
        15619: ["Aws azure ZIPCODE", "Cloud Azure", "Cloud GCP", "cloud aws"],
        15319: ["cmu us", "AZure", "Cloud GCP", "aWs zipcode CLOUD"],
        15513: ["cmu us", "haha ZIPcode", "zipcode"],
    }
    store = built(
        *(
            tweet(100 * sender + n, sender, hashtags=hashtags.split(), reply=list(posted)[n % 3])
            for sender, tweets in posted.items()
            for n, hashtags in enumerate(tweets)
        ),
        excluded=("zipcode",),
    )
    for one, other, count, score in [
        (15619, 15319, 13, 1 + log(4)),
        (15619, 15513, 0, 1),
        (15319, 15513, 4, 1),
        (15619, 15619, 0, 1),
    ]:
        for found in (contacts(store, one)[other], contacts(store, other)[one]):
            assert (found["same_tag_count"], found["hashtag_score"]) == (count, score)
    assert contacts(store, 15619, hashtag="zipcode")[15619]["hashtag_matches"] == 1


@pytest.mark.parametrize(("count", "score"), [(10, 1), (11, 1 + log(2))])
def test_hashtags_count_only_above_ten(built, count, score):
    store = built(tweet(1, 1, hashtags=["a"] * (count - 1), reply=2), tweet(2, 2, hashtags="A"))
    assert contacts(store, 1)[2]["hashtag_score"] == score


@pytest.mark.parametrize(
    ("phrase", "text", "matches"),
    [
        ("life", "lifeisgood", 1),
        ("life", "it's my Lifelife", 1),
        ("life", "that's my lifelife lesson", 2),
        ("haha", "hahaha", 2),
        ("haha", "haHaha", 0),
        ("haha", "Haha bahaha", 1),
    ],
)
def test_a_phrase_matches_in_its_own_case_and_may_overlap(built, phrase, text, matches):
    store = built(tweet(1, user(1, phrase, phrase), text, hashtags=[phrase], reply=2))
    assert contacts(store, 2, phrase=phrase)[1]["phrase_matches"] == matches


def test_a_hashtag_matches_whole_in_any_case_each_time(built):
    store = built(tweet(1, 1, "cloud", ["Cloud", "CLOUD", "CLOUD", "cmu", "clouds"], reply=2))
    assert contacts(store, 1, hashtag="cloud")[2]["hashtag_matches"] == 3


def test_a_hashtag_may_come_with_its_sign_except_in_q2(built):
    store = built(tweet(1, 2, hashtags=["tent"], reply=1), tweet(2, 3, reply=1))
    for typed in "tent", "#tent", " #Tent ":
        assert list(contacts(store, 1, hashtag=typed)) == [2, 3]
    query = {"user_id": "1", "type": "both", "phrase": "unsaid"}
    bare, signed, other = ask(store, [query | {"hashtag": tag} for tag in ("tent", "#tent", "x")])
    assert bare != signed == other
    with pytest.raises(ServiceError, match="hashtag needs a word"):
        contacts(store, 1, hashtag=" # ")


def test_keywords_score(built):
    store = built(
        tweet(1, 15618, "hello cc, fun", ["cmu", "pitt"], reply=15513),
        tweet(2, 15213, "computing", ["CMU"], retweet=15513),
        tweet(3, 15513, "is", ["PA", "US", "CMU"], reply=15213),
        tweet(4, 15513, "hello cc!!", ["cMu", "cmu"], retweet=15640),
    )
    found = contacts(store, 15513, "retweet", "hello cc", "cmu")
    parts = ("phrase_matches", "hashtag_matches", "keywords_score")
    assert {n: tuple(map(one.get, parts)) for n, one in found.items()} == {
        15213: (0, 1, 1 + log(1 + 1)),
        15640: (1, 2, 1 + log(3 + 1)),
    }
    assert [one["score"] for one in found.values()] == [2.3472, 1.65405]


def test_the_reply_has_no_last_newline_unless_it_is_empty(built):
    think = "I propose to consider the question, 'Can machines think?'"
    simple = "Simplicity is prerequisite for reliability."
    turing = user(10000124, "AlanTuring", "Computer Scientist")
    dijkstra = user(10000125, "Dijkstra", "Also a computer scientist")
    store = built(
        tweet(1, turing, think, ["cmu"], retweet=10000123),
        tweet(2, dijkstra, simple, retweet=10000123),
        tweet(3, 5),
    )
    query = {"user_id": "10000123", "type": "retweet", "phrase": "hello cc", "hashtag": "cmu"}
    assert ask(store, [query, query | {"type": "reply"}, query | {"user_id": "5"}]) == [
        b"tinyrec,0000-0000-0000\n"
        + f"10000124\tAlanTuring\tComputer Scientist\t{think}\n".encode()
        + f"10000125\tDijkstra\tAlso a computer scientist\t{simple}".encode(),
        b"tinyrec,0000-0000-0000\n",
        b"tinyrec,0000-0000-0000\nINVALID",
    ]


def test_ties_go_by_number_and_not_by_text(built):
    store = built(*(tweet(n, sender, reply=1) for n, sender in enumerate([9, 2**63, 10, 100])))
    assert list(contacts(store, 1)) == [2**63, 100, 10, 9]


def test_scores_that_round_alike_tie(built):
    def contact(sender, retweets, shared, matches):
        yield tweet(100 * sender, sender, "x" * matches + ".", ["own"] * (shared - 1), retweet=1)
        for n in range(1, retweets):
            yield tweet(100 * sender + n, sender, ".", retweet=1)

    store = built(tweet(1, 1, hashtags=["own"]), *contact(2, 6, 20, 10), *contact(3, 3, 25, 26))
    found = contacts(store, 1, phrase="x")
    exact = {
        n: one["interaction_score"] * one["hashtag_score"] * one["keywords_score"]
        for n, one in found.items()
    }
    assert exact[2] > exact[3]
    assert [(n, one["score"]) for n, one in found.items()] == [(3, 22.46688), (2, 22.46688)]


def test_the_latest_is_by_time_and_then_by_tweet_id(built):
    store = built(
        tweet(50, user(1, "old"), "old", at=0, reply=2),
        tweet(10, user(1, "new", None), "new", at=5, reply=2),
        tweet(9, user(1, "lower id"), "lower id", at=5, reply=2),
        tweet(3, user(2, "outer"), "retweet", at=4, retweet=user(1, "by the outer time")),
        tweet(60, user(1, "filtered"), at=9, lang="de"),
    )
    found = contacts(store, 2)[1]
    assert (found["screen_name"], found["description"], found["tweet"]) == ("new", "", "new")
    assert contacts(store, 2, "retweet")[1]["tweet"] == "retweet"


def test_a_self_retweet_counts_once_and_a_silent_user_has_an_empty_profile(built):
    store = built(tweet(1, user(1, "outer"), retweet=user(1, "inner")), tweet(0, 1, reply=2))
    found = contacts(store, 1)
    assert (found[1]["screen_name"], found[1]["retweets"]) == ("outer", 1)
    assert (found[2]["screen_name"], found[2]["description"]) == ("", "")
