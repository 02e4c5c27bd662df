-- The chosen snapshot with the most reachable memory.
SELECT s.id, pid, sum(size + external_size) AS size, count(*) OVER () AS heaps
FROM snapshots AS s
JOIN processes ON processes.id = process_id
JOIN heap_by_space ON snapshot_id = s.id
GROUP BY s.id
ORDER BY size DESC, s.id DESC
LIMIT 1
