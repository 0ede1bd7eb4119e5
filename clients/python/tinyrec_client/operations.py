"""A method for each operation of the API.

scripts/clients writes this from the OpenAPI document. Do not edit it.
"""

from collections.abc import Sequence
from typing import Literal

from tinyrec_client import types
from tinyrec_client.transport import LIST_SECONDS, Transport, given, segment, to_json


class Operations:
    _transport: Transport

    def recommend(
        self,
        *,
        itemid: str | None = None,
        shopid: str | None = None,
        userid: str | None = None,
        visitorid: str | None = None,
        user_token: str | None = None,
        slot: str | None = None,
        strategy: types.StrategyName | None = None,
        limit: int | None = None,
        offset: int | None = None,
        min_degree: int | None = None,
        period: Literal["day", "week", "month"] | None = None,
        recent: list[str] | None = None,
        recent_event: list[str] | None = None,
        exclude: list[str] | None = None,
        cart: list[str] | None = None,
        repeats: bool | None = None,
        filter: str | None = None,
        boost: list[str] | None = None,
        cap: list[str] | None = None,
        fill: bool | None = None,
        details: bool | None = None,
        explain: bool | None = None,
        timeout: float | None = None,
    ) -> types.Reply:
        """Items to show beside an item, to a user, or both. An unknown id gets an empty list.

        Args:
            itemid: The item on the page. `degree` needs this, a userid or both.
            shopid: The item's shop. An itemid needs it, unless the data has no shops.
            userid: The customer, whose history is used.
            visitorid: The tracker's id of the browser. Without a userid, its own history is used.
                An experiment splits people by it.
            user_token: The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names
                a userid without it is answered as a stranger.
            slot: A place on the site, with its own strategy, options and rules.
            strategy: How to rank.
            limit: The most items to list.
            offset: Items to skip, for "show more". A list ends at 250.
            min_degree: The lowest degree that `degree` lists.
            period: Over which `bestsellers` counts.
            recent: The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place
                of the history. A shop's own colon or backslash follows a backslash. The last 50
                count.
            recent_event: One for each recent, or none: an event that the build has a weight for, or
                empty for a click.
            exclude: Items never to list, as SHOP:ITEM.
            cart: The cart, as SHOP:ITEM. Its items and their variants are left out.
                `bought_together` and `for_you` go by the last 40.
            repeats: Let `for_you` list what the person has just seen or has bought.
            filter: List only what passes, such as `price < 5 AND category = item.category`.
            boost: FACTOR:FILTER multiplies the score of what passes. Up to 10.
            cap: N:FIELD lists at most N items with one value. Up to 10.
            fill: Top up a short list with popular items, and then with the newest.
            details: Add titles, pictures, links, prices, brands and categories.
            explain: Add a reason to each item, and notes on a short list.
        """
        body = {
            "itemid": itemid,
            "shopid": shopid,
            "userid": userid,
            "visitorid": visitorid,
            "user_token": user_token,
            "slot": slot,
            "strategy": strategy,
            "limit": limit,
            "offset": offset,
            "min_degree": min_degree,
            "period": period,
            "recent": recent,
            "recent_event": recent_event,
            "exclude": exclude,
            "cart": cart,
            "repeats": repeats,
            "filter": filter,
            "boost": boost,
            "cap": cap,
            "fill": fill,
            "details": details,
            "explain": explain,
        }
        reply: types.Reply = self._transport.call(
            "POST",
            "/api/v1/recommend",
            body=to_json(given(body)),
            timeout=timeout,
            default_timeout=LIST_SECONDS,
        )
        return reply

    def page(
        self,
        slots: Sequence[str | types.PageSlot],
        *,
        itemid: str | None = None,
        shopid: str | None = None,
        userid: str | None = None,
        visitorid: str | None = None,
        user_token: str | None = None,
        limit: int | None = None,
        min_degree: int | None = None,
        period: Literal["day", "week", "month"] | None = None,
        recent: list[str] | None = None,
        recent_event: list[str] | None = None,
        exclude: list[str] | None = None,
        cart: list[str] | None = None,
        repeats: bool | None = None,
        filter: str | None = None,
        boost: list[str] | None = None,
        cap: list[str] | None = None,
        fill: bool | None = None,
        details: bool | None = None,
        explain: bool | None = None,
        timeout: float | None = None,
    ) -> types.PageReply:
        """The lists of several slots, with no item twice.

        Args:
            slots: Up to 12 slots. Earlier ones choose their items first.
            itemid: The item on the page. `degree` needs this, a userid or both.
            shopid: The item's shop. An itemid needs it, unless the data has no shops.
            userid: The customer, whose history is used.
            visitorid: The tracker's id of the browser. Without a userid, its own history is used.
                An experiment splits people by it.
            user_token: The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names
                a userid without it is answered as a stranger.
            limit: The most items to list.
            min_degree: The lowest degree that `degree` lists.
            period: Over which `bestsellers` counts.
            recent: The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place
                of the history. A shop's own colon or backslash follows a backslash. The last 50
                count.
            recent_event: One for each recent, or none: an event that the build has a weight for, or
                empty for a click.
            exclude: Items never to list, as SHOP:ITEM.
            cart: The cart, as SHOP:ITEM. Its items and their variants are left out.
                `bought_together` and `for_you` go by the last 40.
            repeats: Let `for_you` list what the person has just seen or has bought.
            filter: List only what passes, such as `price < 5 AND category = item.category`.
            boost: FACTOR:FILTER multiplies the score of what passes. Up to 10.
            cap: N:FIELD lists at most N items with one value. Up to 10.
            fill: Top up a short list with popular items, and then with the newest.
            details: Add titles, pictures, links, prices, brands and categories.
            explain: Add a reason to each item, and notes on a short list.
        """
        body = {
            "slots": slots,
            "itemid": itemid,
            "shopid": shopid,
            "userid": userid,
            "visitorid": visitorid,
            "user_token": user_token,
            "limit": limit,
            "min_degree": min_degree,
            "period": period,
            "recent": recent,
            "recent_event": recent_event,
            "exclude": exclude,
            "cart": cart,
            "repeats": repeats,
            "filter": filter,
            "boost": boost,
            "cap": cap,
            "fill": fill,
            "details": details,
            "explain": explain,
        }
        reply: types.PageReply = self._transport.call(
            "POST",
            "/api/v1/page",
            body=to_json(given(body)),
            timeout=timeout,
            default_timeout=LIST_SECONDS,
        )
        return reply

    def rank(
        self,
        items: list[str],
        *,
        strategy: types.StrategyName | None = None,
        limit: int | None = None,
        offset: int | None = None,
        itemid: str | None = None,
        shopid: str | None = None,
        userid: str | None = None,
        visitorid: str | None = None,
        user_token: str | None = None,
        slot: str | None = None,
        min_degree: int | None = None,
        period: Literal["day", "week", "month"] | None = None,
        recent: list[str] | None = None,
        recent_event: list[str] | None = None,
        exclude: list[str] | None = None,
        cart: list[str] | None = None,
        filter: str | None = None,
        boost: list[str] | None = None,
        details: bool | None = None,
        explain: bool | None = None,
        timeout: float | None = None,
    ) -> types.Reply:
        """The given items, each once, best first for this person.

        Args:
            items: Up to 1,000 items, as SHOP:ITEM, in your order.
            strategy: The items of its list go first, and for_you orders the rest.
            limit: The most items to give.
            offset: Items to skip.
            itemid: The item on the page. `degree` needs this, a userid or both.
            shopid: The item's shop. An itemid needs it, unless the data has no shops.
            userid: The customer, whose history is used.
            visitorid: The tracker's id of the browser. Without a userid, its own history is used.
                An experiment splits people by it.
            user_token: The hex HMAC-SHA256 of the userid, keyed by a server key. A page that names
                a userid without it is answered as a stranger.
            slot: A place on the site, with its own strategy, options and rules.
            min_degree: The lowest degree that `degree` lists.
            period: Over which `bestsellers` counts.
            recent: The visit so far, oldest first, as SHOP:ITEM. In `session`, it takes the place
                of the history. A shop's own colon or backslash follows a backslash. The last 50
                count.
            recent_event: One for each recent, or none: an event that the build has a weight for, or
                empty for a click.
            exclude: Items never to list, as SHOP:ITEM.
            cart: The cart, as SHOP:ITEM. Its items and their variants are left out.
                `bought_together` and `for_you` go by the last 40.
            filter: List only what passes, such as `price < 5 AND category = item.category`.
            boost: FACTOR:FILTER multiplies the score of what passes. Up to 10.
            details: Add titles, pictures, links, prices, brands and categories.
            explain: Add a reason to each item, and notes on a short list.
        """
        body = {
            "items": items,
            "strategy": strategy,
            "limit": limit,
            "offset": offset,
            "itemid": itemid,
            "shopid": shopid,
            "userid": userid,
            "visitorid": visitorid,
            "user_token": user_token,
            "slot": slot,
            "min_degree": min_degree,
            "period": period,
            "recent": recent,
            "recent_event": recent_event,
            "exclude": exclude,
            "cart": cart,
            "filter": filter,
            "boost": boost,
            "details": details,
            "explain": explain,
        }
        reply: types.Reply = self._transport.call(
            "POST",
            "/api/v1/rank",
            body=to_json(given(body)),
            timeout=timeout,
            default_timeout=LIST_SECONDS,
        )
        return reply

    def put_items(
        self, items: Sequence[types.ItemUpdate], *, timeout: float | None = None
    ) -> types.StoredItems:
        """Change the fields that are given, all or nothing. Null clears a field."""
        reply: types.StoredItems = self._transport.call(
            "PUT", "/api/v1/items", body=to_json(items), timeout=timeout
        )
        return reply

    def shop_top(
        self, shopid: str, *, limit: int | None = None, timeout: float | None = None
    ) -> types.Top:
        """A shop's best sellers of the last 24 hours. An unknown shop has none.

        Args:
            shopid: The shop, which is 0 in data without shops.
            limit: The most to list.
        """
        query = {"limit": limit}
        reply: types.Top = self._transport.call(
            "GET", f"/api/v1/shops/{segment(shopid, 'shopid')}/top", query=query, timeout=timeout
        )
        return reply

    def category_rank(
        self,
        category: str,
        *,
        offset: int | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> types.RankPage:
        """A category's items by their sales of the last 7 days, descendants included.

        Args:
            category: Its id, its path, or a label that no other has.
            offset: How many to skip.
            limit: The most to list.
        """
        query = {"offset": offset, "limit": limit}
        reply: types.RankPage = self._transport.call(
            "GET",
            f"/api/v1/categories/{segment(category, 'category')}/rank",
            query=query,
            timeout=timeout,
        )
        return reply

    def categories(
        self,
        *,
        parent: str | None = None,
        offset: int | None = None,
        limit: int | None = None,
        timeout: float | None = None,
    ) -> types.CategoryList:
        """The children of a category, in order of id.

        Args:
            parent: With none, the categories at the top.
            offset: How many to skip.
            limit: The most to list.
        """
        query = {"parent": parent, "offset": offset, "limit": limit}
        reply: types.CategoryList = self._transport.call(
            "GET", "/api/v1/categories", query=query, timeout=timeout
        )
        return reply

    def item_sales(
        self, itemid: str, *, shopid: str | None = None, timeout: float | None = None
    ) -> types.ItemSales:
        """An item's units sold, less returns, and its rank in each category.

        Args:
            itemid: The item.
            shopid: Count this shop alone. Ranks are always over all shops.
        """
        query = {"shopid": shopid}
        reply: types.ItemSales = self._transport.call(
            "GET", f"/api/v1/items/{segment(itemid, 'itemid')}/sales", query=query, timeout=timeout
        )
        return reply

    def contacts(
        self, user_id: str, type: str, phrase: str, hashtag: str, *, timeout: float | None = None
    ) -> types.Contacts:
        """A user's contacts, best first, with each part of the score.

        Args:
            user_id: A whole number of 64 bits.
            type: The tweets that are searched and shown: reply, retweet or both.
            phrase: It is matched in its own letter case. Matches may overlap.
            hashtag: It is matched whole, in any letter case. /q2 takes it without its #.
        """
        query = {"user_id": user_id, "type": type, "phrase": phrase, "hashtag": hashtag}
        reply: types.Contacts = self._transport.call(
            "GET", "/api/v1/contacts", query=query, timeout=timeout
        )
        return reply

    def report(
        self,
        *,
        by: str | None = None,
        from_: str | None = None,
        to: str | None = None,
        timezone: str | None = None,
        timeout: float | None = None,
    ) -> types.TrafficReport:
        """Click-through and conversion over a range of time.

        Args:
            by: With commas between: minute, hour or day, and any of channel, platform, slot,
                strategy, experiment and variant.
            from_: The first moment: epoch seconds or milliseconds, or an ISO date.
            to: The first moment that is left out.
            timezone: Of hours, days, and times that name no zone. By default, UTC.
        """
        query = {"by": by, "from": from_, "to": to, "timezone": timezone}
        reply: types.TrafficReport = self._transport.call(
            "GET", "/api/v1/reports", query=query, timeout=timeout
        )
        return reply

    def live_report(self, *, timeout: float | None = None) -> types.LiveReport:
        """The last 60 minutes, by minute and platform."""
        reply: types.LiveReport = self._transport.call(
            "GET", "/api/v1/reports/live", timeout=timeout
        )
        return reply

    def experiment_results(self, name: str, *, timeout: float | None = None) -> types.LiveResults:
        """Each variant's figures, lift and interval, and the verdict.

        Args:
            name: The experiment's.
        """
        reply: types.LiveResults = self._transport.call(
            "GET", f"/api/v1/experiments/{segment(name, 'name')}", timeout=timeout
        )
        return reply

    def show_person(self, userid: str, *, timeout: float | None = None) -> types.Traces:
        """All that is held about a person. It reads through the raw events.

        Args:
            userid: A user, or a browser as `visitor:ID`.
        """
        reply: types.Traces = self._transport.call(
            "GET", f"/api/v1/people/{segment(userid, 'userid')}", timeout=timeout
        )
        return reply

    def forget_person(self, userid: str, *, timeout: float | None = None) -> types.Forgotten:
        """Erase a person, and keep them out of later builds. After a 503, send it again.

        Args:
            userid: A user, or a browser as `visitor:ID`.
        """
        reply: types.Forgotten = self._transport.call(
            "DELETE", f"/api/v1/people/{segment(userid, 'userid')}", timeout=timeout
        )
        return reply
