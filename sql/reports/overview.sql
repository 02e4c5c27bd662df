-- One row about all chosen processes, for a report's heading, notes and warnings.
SELECT count(*) AS processes, count(started_at) AS histories,
       min(pid) AS pid, min(command) AS command, min(runtime) AS runtime,
       min(runtime_version) AS runtime_version, min(mode) AS mode, min(source) AS source,
       min(started_at) AS started_at, max(started_at + recorded_ns) AS ended_at,
       max(started_at + recorded_ns) - min(started_at) AS recorded_ns,
       sum(overwritten_events) AS overwritten_events, sum(unseen_collections) AS unseen_collections,
       sum(dropped_events) AS dropped_events, sum(gap_events) AS gap_events,
       max(times_are_lower_bounds) AS times_are_lower_bounds,
       max(times_are_disturbed) AS times_are_disturbed,
       sum(id IN (SELECT process_id FROM main.sampling)) AS samplings,
       max(id IN (SELECT process_id FROM main.sampling WHERE interval_bytes > 1)) AS samples_are_estimates
FROM processes
