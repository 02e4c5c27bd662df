-- One pass over the pauses, from which the histogram and the breakdowns are summed.
CREATE TEMP TABLE pause_buckets AS
WITH RECURSIVE decades (size) AS (
    SELECT 1000 UNION ALL SELECT size * 10 FROM decades WHERE size < 1e17
), steps (low, high) AS (VALUES (1, 2), (2, 5), (5, 10))
SELECT 0 AS from_ns, 1000 AS to_ns
UNION ALL
SELECT size * low, size * high FROM decades, steps;

CREATE TEMP TABLE pause_groups AS
SELECT process_id, thread, domain, phase, pause_bucket(duration_ns) AS from_ns,
       value ->> 'count' AS pauses, value ->> 'sum' AS pause_ns, duration_ns AS max_pause_ns
FROM json_each((
    SELECT grouped_totals(id, duration_ns, process_id, thread, domain, phase, pause_bucket(duration_ns))
    FROM pause_events))
CROSS JOIN main.pause_events AS longest ON longest.id = value ->> 'label';
