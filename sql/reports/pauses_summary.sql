-- The figures that need single pauses. With several processes, wall and CPU times add up.
WITH stopped AS MATERIALIZED (
    SELECT coalesce(sum(length), 0) AS paused_ns
    FROM (
        SELECT covered_length(max(start_ns, from_ns), min(start_ns + duration_ns, to_ns)) AS length
        FROM windows JOIN pause_events USING (process_id)
        GROUP BY process_id
    )
), spread AS MATERIALIZED (
    SELECT count(*) AS kept_pauses, percentiles(duration_ns) AS ranks FROM pause_events
), wall AS (
    SELECT sum(max(to_ns - from_ns, 0)) AS window_ns FROM windows
)
SELECT kept_pauses, paused_ns, window_ns, 1.0 * paused_ns / window_ns AS wall_share,
       (SELECT iif(count(cpu_ns) = count(started_at), sum(cpu_ns), NULL) FROM processes)
           AS process_cpu_ns,
       json_extract(ranks, '$[0]') AS p50_ns, json_extract(ranks, '$[1]') AS p90_ns,
       json_extract(ranks, '$[2]') AS p99_ns, json_extract(ranks, '$[3]') AS p999_ns
FROM stopped, spread, wall
