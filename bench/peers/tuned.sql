-- The self-join with every advantage: items as dense integers, each pair joined once, and a
-- top-N aggregate in place of a window.
CREATE TABLE items AS
SELECT *, row_number() OVER (ORDER BY shopid::VARCHAR, itemid::VARCHAR)::INTEGER AS item
FROM (SELECT DISTINCT shopid, itemid FROM logged);

CREATE TABLE clicks AS SELECT userid, day, time, item FROM logged JOIN items USING (shopid, itemid);

CREATE TABLE pairs AS
SELECT item, other, count(*)::INTEGER AS degree
FROM (
    SELECT DISTINCT a.userid, a.day, a.item, b.item AS other
    FROM clicks a JOIN clicks b
    ON a.userid = b.userid AND a.day = b.day AND a.item < b.item AND abs(a.time - b.time) < 3600
)
GROUP BY ALL;

COPY (
    SELECT a.shopid, a.itemid, b.shopid AS other_shopid, b.itemid AS other_itemid,
        -(packed >> 32) AS degree
    FROM (
        SELECT item, unnest(min(-degree::BIGINT * 4294967296 + other, 50)) AS packed
        FROM (FROM pairs UNION ALL SELECT other, item, degree FROM pairs)
        GROUP BY item
    ) top
    JOIN items a ON a.item = top.item
    JOIN items b ON b.item = (packed & 4294967295)
) TO 'items.parquet';

COPY (
    SELECT userid, shopid, itemid, clicks
    FROM (
        FROM (SELECT userid, item, count(*) AS clicks, max(time) AS latest FROM clicks GROUP BY ALL)
        QUALIFY 20 >= row_number() OVER (
            PARTITION BY userid ORDER BY clicks DESC, latest DESC, item
        )
    )
    JOIN items USING (item)
) TO 'users.parquet';
