-- A program is the first word of a command, without its directory.
WITH totals AS (
    SELECT process_id, sum(minor + major) AS collections, sum(pause_ns) AS pause_ns
    FROM stack_totals
    GROUP BY process_id
)
SELECT substr(path, length(rtrim(path, replace(path, '/', ''))) + 1) AS program, runtime,
       count(*) AS processes, sum(recorded_ns) AS recorded_ns,
       sum(coalesce(collections, iif(started_at, 0, NULL))) AS collections,
       sum(coalesce(pause_ns, iif(started_at, 0, NULL))) AS pause_ns, max(heap_size) AS max_heap_size
FROM (SELECT *, substr(command, 1, instr(command || ' ', ' ') - 1) AS path FROM processes) AS p
LEFT JOIN totals ON totals.process_id = p.id
LEFT JOIN snapshots ON snapshots.process_id = p.id
GROUP BY program, runtime
ORDER BY pause_ns DESC, processes DESC, program
