-- The figures that need single pauses. With several processes, wall and CPU times add up.
-- They are kept in a table, since a page needs them twice.
CREATE TEMP TABLE IF NOT EXISTS pause_summary AS
WITH stopped AS MATERIALIZED (
    SELECT coalesce(sum(paused_ns), 0) AS paused_ns, sum(window_ns) AS window_ns FROM stopped_times
), spread AS MATERIALIZED (
    SELECT count(*) AS kept_pauses, percentiles(duration_ns) AS ranks FROM pause_events
)
SELECT kept_pauses, paused_ns, window_ns, 1.0 * paused_ns / window_ns AS wall_share,
       (SELECT iif(count(cpu_ns) = count(started_at), sum(cpu_ns), NULL) FROM processes)
           AS process_cpu_ns,
       json_extract(ranks, '$[0]') AS p50_ns, json_extract(ranks, '$[1]') AS p90_ns,
       json_extract(ranks, '$[2]') AS p99_ns, json_extract(ranks, '$[3]') AS p999_ns
FROM stopped, spread
