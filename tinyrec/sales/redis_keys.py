"""What is where in Redis.

A set's scores are minus the units sold, so Redis's own order is ours: most sold first, and ties by
id as bytes. Each set begins with `HEAD`, which is added only with all the rest. A set without it
was evicted and then written to, and is not to be believed.
"""

FORMAT = 1
HEAD = ""


class RedisKeys:
    """Each ledger has its own keys, and so has each pinned clock."""

    def __init__(self, ledger: str, pinned: float | None) -> None:
        clock = "live" if pinned is None else int(pinned // 60)
        self.prefix = f"tinyrec:{FORMAT}:{ledger}:{clock}:"
        self.lease = f"{self.prefix}lease"
        self.stamp = f"{self.prefix}stamp"

    def shop(self, shopid: str) -> str:
        return f"{self.prefix}shop:{shopid}"

    def category(self, category: str) -> str:
        return f"{self.prefix}category:{category}"
