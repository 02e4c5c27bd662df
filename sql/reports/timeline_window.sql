-- The period that single events cover in any process. `offset` counts from the recording's start.
SELECT started_at, from_ns, from_ns - started_at AS offset, to_ns - from_ns AS length
FROM (SELECT min(from_ns) AS from_ns, max(to_ns) AS to_ns FROM windows),
     (SELECT min(started_at) AS started_at FROM processes)
