-- The self-join as the definition of a degree reads.
COPY (
    FROM (
        SELECT a.shopid, a.itemid, b.shopid AS other_shopid, b.itemid AS other_itemid,
            count(DISTINCT (a.userid, a.day)) AS degree
        FROM logged a JOIN logged b
        ON a.userid = b.userid AND a.day = b.day AND abs(a.time - b.time) < 3600
            AND (a.itemid <> b.itemid OR a.shopid <> b.shopid)
        GROUP BY ALL
    )
    QUALIFY 50 >= row_number() OVER (
        PARTITION BY shopid, itemid
        ORDER BY degree DESC, other_shopid::VARCHAR, other_itemid::VARCHAR
    )
) TO 'items.parquet';

COPY (
    SELECT userid, shopid, itemid, clicks
    FROM (
        SELECT userid, shopid, itemid, count(*) AS clicks, max(time) AS latest
        FROM logged GROUP BY ALL
    )
    QUALIFY 20 >= row_number() OVER (
        PARTITION BY userid ORDER BY clicks DESC, latest DESC, shopid::VARCHAR, itemid::VARCHAR
    )
) TO 'users.parquet';
