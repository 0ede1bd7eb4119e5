"""Each person of an experiment and their figures, the slow way, from all the events at once."""

from collections import Counter, defaultdict

from tests.tinyrec.events.brute_force import BruteForce, actor_of


def people_of(events, name, variants, end):
    """Pairs of a variant and a person's figures."""
    counted = BruteForce(events)
    groups = {actor: {actor} for event in counted.events if (actor := actor_of(event))}
    for event in counted.events:
        if "userid" in event and "visitorid" in event:
            user, visitor = f"u{event['userid']}", f"v{event['visitorid']}"
            joined = groups[user] | groups.get(visitor, {visitor})
            groups |= dict.fromkeys(joined, joined)

    met, lines = defaultdict(list), list(counted.lines())
    for event in counted.events:
        if event.get("experiment") == name and event.get("variant") in variants and actor_of(event):
            met[min(groups[actor_of(event)])].append(event)
    for person, own in met.items():
        since, number = min((event["time"], variants.index(event["variant"])) for event in own)
        if since >= end:
            continue
        figures = Counter()
        for event in own:
            figures["impressions"] += event["type"] == "impression"
            figures["delivered"] += len(event["items"]) * (event["type"] == "impression")
            figures["clicks"] += len(event["items"]) * (event["type"] == "click")
        for order, click, is_paid, revenue in lines:
            if min(groups[actor_of(order)]) == person and since <= order["time"] < end:
                figures.update(all_orders=1, all_revenue=float(revenue))
                if click and click.get("experiment") == name:
                    figures.update(orders=1, payments=is_paid, revenue=float(revenue))
        figures["buyers"] = min(figures["all_orders"], 1)
        yield variants[number], figures
