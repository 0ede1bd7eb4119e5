"""A person's history, the slow way, from all the events at once.

It shares no code with the product.
"""

from collections import defaultdict

KINDS = {"view": 0, "cart": 1, "order": 2}
GONE = "\0"


def name_of(event):
    return event.get("userid") or ("visitorid" in event and f"visitor:{event['visitorid']}")


def _action(event, item):
    return round(event["time"] * 1e6), KINDS[event["type"]], "3", item["itemid"]


def capped(actions, latest, of_a_kind):
    """Each is (time, kind, shop, item)."""
    actions, kept = sorted(set(actions), reverse=True), []
    for n, action in enumerate(actions):
        newer = {other[1:] for other in actions[:n] if other[1] == action[1]}
        if n < latest or (action[1:] not in newer and len(newer) < of_a_kind):
            kept.append(action)
    return kept


class People:
    def __init__(self, latest=50, of_a_kind=200):
        self._cap = latest, of_a_kind
        self._events, self._forgotten = {}, set()

    def add(self, events):
        """Every event is from before any erasure."""
        for event in events:
            is_forgotten = name_of(event) in self._forgotten
            self._events.setdefault(event["id"], {"type": "gone"} if is_forgotten else event)

    def forget(self, userid):
        """What their browsers did goes too, unless it is another user's."""
        own = [e for e in self._events.values() if e.get("userid") == userid and "visitorid" in e]
        devices = {f"visitor:{event['visitorid']}" for event in own}
        self._forgotten |= {userid, *devices}
        held = {name: capped(self._views_and_carts(name), *self._cap) for name in devices}
        for key, event in list(self._events.items()):
            if (name := name_of(event)) not in devices:
                continue
            if self._owner(name, round(event["time"] * 1e6)) in (None, userid, GONE):
                self._events[key] = {"type": "gone"}
            elif event["type"] in ("view", "cart"):  # what was past the cap does not come back
                items = [one for one in event["items"] if _action(event, one) in held[name]]
                self._events[key] = event | {"items": items}
        for key, event in self._events.items():
            if event.get("userid") == userid:
                is_sign_in = "visitorid" in event and event["type"] != "payment"
                self._events[key] = (
                    event | {"type": "login", "userid": GONE} if is_sign_in else {"type": "gone"}
                )

    def _views_and_carts(self, name):
        own = (e for e in self._events.values() if name_of(e) == name)
        return [_action(e, one) for e in own if e["type"] in ("view", "cart") for one in e["items"]]

    def history(self, userid="", visitorid=""):
        by_name, lines = defaultdict(list), []
        for event in self._events.values():
            if event["type"] in KINDS and (name := name_of(event)):
                for item in event["items"]:
                    action = _action(event, item)
                    if event["type"] != "order":
                        by_name[name].append(action)
                    elif self._is_theirs(name, action, userid, visitorid):
                        lines.append((action, (name, event["order_id"]), item["quantity"]))
        actions = [
            action
            for name, own in by_name.items()
            for action in capped(own, *self._cap)
            if self._is_theirs(name, action, userid, visitorid)
        ]
        left = {(action, order): n for action, order, n in lines if n > 0}
        for (time, *item), order, quantity in sorted(line for line in lines if line[2] < 0):
            for _ in range(-quantity):
                alike = [sale for sale in left if list(sale[0][1:]) == item]
                own = [sale for sale in alike if sale[1] == order]
                # A return whose order has not come yet is like a credit note.
                earlier = [sale for sale in alike if sale[0][0] <= time and sale[1][0] == order[0]]
                if sale := max((s for s in own or earlier if left[s]), default=None):
                    left[sale] -= 1
        actions += [action for (action, _), units in left.items() if units]
        return capped(actions, *self._cap)

    def _is_theirs(self, name, action, userid, visitorid):
        if not name.startswith("visitor:"):
            return name == userid
        owner = self._owner(name, action[0])
        return owner == userid if owner else name == f"visitor:{visitorid}"

    def _owner(self, name, time):
        later = [
            (event["time"], event["userid"])
            for event in self._events.values()
            if "userid" in event and f"visitor:{event.get('visitorid')}" == name
            if event["type"] != "payment" and round(event["time"] * 1e6) >= time
        ]
        return min(later)[1] if later else None
