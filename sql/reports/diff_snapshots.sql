-- The two heaps that `diff` compares in one database, given --from (?1) and --snapshot (?2). They
-- are the first and last of one process: the one that grew most, if there is a choice. Two
-- processes are compared only if the user chose the older heap, or exported both.
WITH heaps AS (
    SELECT s.id, pid, source, sum(size + external_size) AS size
    FROM snapshots AS s
    JOIN processes ON processes.id = process_id
    JOIN heap_by_space ON snapshot_id = s.id
    GROUP BY s.id
), ends AS (
    SELECT min(id) AS first, max(id) AS last FROM heaps GROUP BY pid
), pairs AS (
    SELECT old.id AS old, new.id AS new, new.pid, old.pid IS new.pid AS is_one_process,
           new.size - old.size AS growth
    FROM heaps AS old, heaps AS new
    WHERE old.id <> new.id
      AND iif(?1 IS NULL, old.id IN (SELECT first FROM ends), old.id = ?1)
      AND iif(?2 IS NULL, new.id IN (SELECT last FROM ends), new.id = ?2)
      AND (old.pid IS new.pid
           OR ?1 NOTNULL AND (?2 NOTNULL OR new.id > old.id)
           OR new.id > old.id AND old.source IS NOT 'record' AND new.source IS NOT 'record')
)
SELECT old, new, pid, sum(is_one_process) OVER () AS choices
FROM pairs
ORDER BY is_one_process DESC, iif(is_one_process, growth, new - old) DESC, new DESC
LIMIT 1
