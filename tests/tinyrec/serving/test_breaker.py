from tinyrec.serving.store_reads import Breaker


def test_it_opens_only_after_failures_with_no_recent_success_and_one_success_closes_it():
    now = 0.0
    breaker = Breaker(1, lambda: now)
    states = []
    for now, succeeded in [(5, True), (5.5, False), (5.9, False), (6.1, False), (7, True)]:  # noqa: B007
        breaker.record(succeeded)
        states.append(breaker.is_open)
    assert states == [False, False, False, True, False]
    now = 100
    assert not breaker.is_open
