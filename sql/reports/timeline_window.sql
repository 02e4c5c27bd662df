-- What single events cover, in all processes. The offset is from the start of the recording.
SELECT started_at, from_ns, from_ns - started_at AS offset, to_ns - from_ns AS length
FROM (SELECT min(from_ns) AS from_ns, max(to_ns) AS to_ns FROM windows),
     (SELECT min(started_at) AS started_at FROM processes)
