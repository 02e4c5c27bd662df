-- The process whose settings stand for all: that of the heap snapshot ?1, or else the one that
-- paused most, if possible among those that have counters.
SELECT *, (SELECT heap_size FROM main.snapshots WHERE id = snapshot_id) AS heap_size,
       (SELECT count(DISTINCT runtime) FROM processes) AS runtimes
FROM (SELECT id, runtime, runtime_version, started_at + recorded_ns AS ended_at, pause_ns,
             snapshot_id
      FROM processes
      LEFT JOIN (SELECT process_id AS id, sum(pause_ns) AS pause_ns FROM stack_totals GROUP BY 1)
          USING (id)
      LEFT JOIN (SELECT process_id AS id, max(id) AS snapshot_id FROM main.snapshots
                 WHERE ?1 IS NULL OR id = ?1 GROUP BY process_id) USING (id)
      WHERE ?1 IS NULL OR id = (SELECT process_id FROM main.snapshots WHERE id = ?1))
ORDER BY snapshot_id IS NULL, pause_ns DESC, id
LIMIT 1
