SELECT min(from_ns) AS started_at, max(to_ns) - min(from_ns) AS recorded_ns
FROM windows
WHERE from_ns < to_ns
