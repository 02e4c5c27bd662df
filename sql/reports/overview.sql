-- One row about all chosen processes, for a report's heading and caveats.
SELECT count(*) AS processes, count(started_at) AS histories,
       min(pid) AS pid, min(command) AS command, min(runtime) AS runtime,
       min(runtime_version) AS runtime_version, min(mode) AS mode, min(source) AS source,
       min(started_at) AS started_at, max(started_at + recorded_ns) AS ended_at,
       max(started_at + recorded_ns) - min(started_at) AS recorded_ns,
       sum(overwritten_events) AS overwritten_events, sum(unseen_collections) AS unseen_collections,
       max(times_are_lower_bounds) AS times_are_lower_bounds,
       sum(id IN (SELECT process_id FROM main.sampling)) AS samplings
FROM processes
