-- Why the latest snapshot has no heap, or else a warning that matches the glob ?1. The target's
-- warnings were stored last and explain the others, so they come first.
WITH latest AS (
    SELECT message, max(rowid) AS place FROM main.omissions
    WHERE part = 'heap'
      AND snapshot_id = (SELECT max(snapshot_id) FROM main.omissions WHERE part = 'heap')
    GROUP BY message)
SELECT coalesce(group_concat(message, ' Also, '),
                (SELECT w.message FROM main.warnings AS w WHERE w.message GLOB ?1)) AS message
FROM (SELECT message FROM latest AS a
      WHERE NOT EXISTS (SELECT 1 FROM latest AS b
                        WHERE b.place != a.place AND instr(a.message, b.message))
      ORDER BY place DESC)
