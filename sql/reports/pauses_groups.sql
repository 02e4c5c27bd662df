-- One pass over the pauses, from which the histogram and the breakdowns are summed.
CREATE TEMP TABLE pause_buckets AS
WITH RECURSIVE decades (size) AS (
    SELECT 1000 UNION ALL SELECT size * 10 FROM decades WHERE size < 1e17
), steps (low, high) AS (VALUES (1, 2), (2, 5), (5, 10))
SELECT 0 AS from_ns, 1000 AS to_ns
UNION ALL
SELECT size * low, size * high FROM decades, steps;

CREATE INDEX temp.pause_buckets_in_order ON pause_buckets (from_ns);

CREATE TEMP TABLE pause_groups AS
SELECT process_id, thread, domain, phase,
       (SELECT max(from_ns) FROM pause_buckets WHERE from_ns <= duration_ns) AS from_ns,
       count(*) AS pauses, sum(duration_ns) AS pause_ns, max(duration_ns) AS max_pause_ns
FROM pause_events
GROUP BY 1, 2, 3, 4, 5;
