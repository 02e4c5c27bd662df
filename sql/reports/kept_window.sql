SELECT max(kept_from_ns) AS since, ? - max(kept_from_ns) AS length,
       max(coalesce(since, iif(until, 0, NULL)) < kept_from_ns) AS misses_some
FROM windows JOIN processes ON id = process_id, scope
WHERE overwritten_events + dropped_events > gap_events
