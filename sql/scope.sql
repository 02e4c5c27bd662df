-- Hides the stored tables behind views, filtered by the tables scope, skips and chosen_processes.

CREATE TEMP VIEW warnings AS SELECT * FROM main.warnings WHERE process_id IN chosen_processes;

-- heap_tables_hide_data replaces this view.
CREATE TEMP VIEW stored_frames AS SELECT * FROM main.stack_frames;

-- origins.h describes the functions on frames.
CREATE TEMP VIEW frame_origins AS
SELECT stack_id, depth, file, line,
       iif((SELECT keeps_symbols FROM scope), frame_stable_name(function, file),
           frame_name(function, file)) AS function,
       CASE WHEN EXISTS (
           SELECT 1 FROM skips
           WHERE pattern IN (function, frame_name(function, file))
              OR function GLOB pattern OR frame_name(function, file) GLOB pattern OR file GLOB pattern
       ) THEN 'library' ELSE frame_origin(function, file, is_library) END AS origin
FROM stored_frames;

-- A dependency is library code only in a stack that has application code to charge instead.
CREATE TEMP VIEW stack_frames AS
SELECT stack_id, depth, function, file, line,
       CASE origin WHEN 'library' THEN 1 WHEN 'application' THEN 0
                   ELSE has_application_code(stack_id) END AS is_library
FROM frame_origins;

-- A table, since it takes a scan of all frames and a report reads it several times.
CREATE TEMP TABLE stacks_under AS
SELECT DISTINCT stack_id FROM scope CROSS JOIN main.stack_frames
WHERE under NOTNULL
  AND (under IN (function, frame_name(function, file))
       OR function GLOB under OR frame_name(function, file) GLOB under);

CREATE TEMP VIEW sampling AS SELECT * FROM main.sampling WHERE process_id IN chosen_processes;

CREATE TEMP VIEW memory_samples AS
SELECT * FROM main.memory_samples
WHERE process_id IN chosen_processes
  AND ((SELECT since FROM scope) IS NULL OR taken_at >= (SELECT since FROM scope))
  AND ((SELECT until FROM scope) IS NULL OR taken_at < (SELECT until FROM scope));

CREATE TEMP VIEW stack_allocations AS
SELECT * FROM main.stack_allocations
WHERE process_id IN chosen_processes
  AND ((SELECT under FROM scope) IS NULL OR stack_id IN stacks_under);

-- An event belongs to the moment at which it started.
CREATE TEMP VIEW pause_events AS
SELECT * FROM main.pause_events
WHERE process_id IN chosen_processes
  AND ((SELECT since FROM scope) IS NULL OR start_ns >= (SELECT since FROM scope))
  AND ((SELECT until FROM scope) IS NULL OR start_ns < (SELECT until FROM scope))
  AND ((SELECT longer_than FROM scope) IS NULL OR duration_ns > (SELECT longer_than FROM scope));

CREATE TEMP VIEW collections AS
SELECT * FROM main.collections AS c
WHERE process_id IN chosen_processes
  AND ((SELECT since FROM scope) IS NULL OR start_ns >= (SELECT since FROM scope))
  AND ((SELECT until FROM scope) IS NULL OR start_ns < (SELECT until FROM scope))
  AND ((SELECT longer_than FROM scope) IS NULL OR EXISTS (
      SELECT 1 FROM main.pause_events
      WHERE collection_id = c.id AND duration_ns > (SELECT longer_than FROM scope)));

-- The period of each history that single events cover, and the part of it that the user selected.
-- The range of ids finds a process's events without an index; 40 is LOCAL_ID_BITS.
CREATE TEMP TABLE windows AS
SELECT process_id, (process_id - 1) << 40 AS first_id, (process_id << 40) - 1 AS last_id, kept_from_ns,
       max(kept_from_ns, coalesce(since, kept_from_ns)) AS from_ns,
       min(end_ns, coalesce(until, end_ns)) AS to_ns
FROM scope, (
    SELECT id AS process_id, started_at + recorded_ns AS end_ns,
           iif(overwritten_events + dropped_events > gap_events, coalesce(first_ns, started_at + recorded_ns),
               started_at) AS kept_from_ns
    FROM (
        SELECT *, (SELECT min(start_ns) FROM main.pause_events
                   WHERE id BETWEEN (p.id - 1) << 40 AND (p.id << 40) - 1) AS first_ns
        FROM processes AS p
        WHERE started_at IS NOT NULL
    )
);

CREATE TEMP TABLE chosen_snapshots (id INTEGER); -- scope_snapshots.sql fills it

-- The plus keeps SQLite from looking all chosen snapshots up again for each row of a join.
CREATE TEMP VIEW snapshots AS SELECT * FROM main.snapshots WHERE +id IN chosen_snapshots;

-- The time for which each process had a thread in the collector.
CREATE TEMP VIEW stopped_times AS
SELECT process_id, max(to_ns - from_ns, 0) AS window_ns,
       (SELECT covered_length(max(start_ns, from_ns), min(start_ns + duration_ns, to_ns))
        FROM pause_events WHERE id BETWEEN first_id AND last_id) AS paused_ns
FROM windows;

CREATE TEMP VIEW memory_over_time AS
SELECT process_id, 'heap' AS series, start_ns AS at_ns, heap_before AS size
FROM collections WHERE heap_before NOTNULL
UNION ALL
SELECT process_id, 'heap', end_ns, heap_after FROM collections WHERE heap_after NOTNULL AND end_ns NOTNULL
UNION ALL
SELECT process_id, 'resident', taken_at, resident_size FROM memory_samples;

-- The CPU time that each process used between two samples of its clock.
CREATE TEMP VIEW cpu_spans AS
SELECT process_id, lag(at_ns) OVER by_time AS from_ns, at_ns AS to_ns,
       max(cpu_ns - lag(cpu_ns) OVER by_time, 0) AS cpu_ns
FROM (SELECT process_id, taken_at AS at_ns, cpu_ns FROM main.memory_samples
      WHERE cpu_ns NOTNULL
        AND taken_at < (SELECT started_at + recorded_ns FROM processes WHERE id = process_id)
      UNION ALL SELECT id, started_at, 0 FROM processes
      UNION ALL SELECT id, started_at + recorded_ns, cpu_ns FROM processes)
WINDOW by_time AS (PARTITION BY process_id ORDER BY at_ns);

-- What each process took of the machine between --since and --until. Where these cut a history, its
-- CPU time is interpolated between samples, which `record` takes five times a second while the
-- process is busy. A history without such samples has no CPU time then.
CREATE TEMP VIEW process_costs AS
SELECT id AS process_id, is_cut, last_ns - first_ns AS recorded_ns,
       pid IN (SELECT parent_pid FROM main.processes WHERE parent_pid NOTNULL) AS is_parent,
       iif(NOT is_cut, cpu_ns, iif(spans > 1 OR recorded_ns < 500000000, part_ns, NULL)) AS cpu_ns,
       coalesce(iif(is_cut, NULL, peak_resident_size), (
           SELECT max(resident_size) FROM main.memory_samples
           WHERE process_id = id AND taken_at <= last_ns AND taken_at >= coalesce((
               SELECT taken_at FROM main.memory_samples WHERE process_id = id AND taken_at <= first_ns
               ORDER BY taken_at DESC LIMIT 1), 0))) AS peak_resident_size
FROM (SELECT *, last_ns - first_ns < recorded_ns AS is_cut
      FROM (SELECT processes.*, max(started_at, coalesce(since, 0)) AS first_ns,
                   min(started_at + recorded_ns, coalesce(until, 1 << 62)) AS last_ns
            FROM processes, scope))
LEFT JOIN (
    SELECT process_id AS id, count(cpu_ns) AS spans,
           CAST(sum(1.0 * cpu_ns / (to_ns - from_ns) * max(
               min(to_ns, coalesce(until, to_ns)) - max(from_ns, coalesce(since, 0)), 0)) AS INTEGER)
               AS part_ns
    FROM scope CROSS JOIN cpu_spans
    WHERE coalesce(since, until) NOTNULL
    GROUP BY process_id
) USING (id)
WHERE last_ns >= first_ns;
