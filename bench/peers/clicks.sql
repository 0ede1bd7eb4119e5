-- Both peers start here. They are told the types, and check nothing.
CREATE TABLE logged AS
SELECT userid, timestamp AS time, timestamp // 86400 AS day, entry.shopid, entry.itemid
FROM (
    SELECT userid, timestamp, unnest(items) AS entry
    FROM read_json(getvariable('log'), format = 'newline_delimited', columns = {
        userid: 'BIGINT', timestamp: 'BIGINT', operation: 'INTEGER',
        items: 'STRUCT(itemid BIGINT, shopid BIGINT)[]'
    })
    WHERE operation = 2
);
