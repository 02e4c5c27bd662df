-- Each process's latest counters, and the number of collections in its history. In a recording, a
-- snapshot without a heap is always from the exit.
SELECT runtime, snapshot_id, iif(started_at, coalesce(collections, 0), NULL) AS collections,
       parent_pid IN (SELECT pid FROM main.processes WHERE pid NOTNULL) IS TRUE AS may_be_fork,
       source = 'record' AND taken_at < started_at + recorded_ns - 20000000
           AND snapshot_id IN (SELECT snapshot_id FROM main.snapshot_parts WHERE part = 'heap') AS is_stale
FROM processes
LEFT JOIN (SELECT process_id AS id, sum(minor + major) AS collections FROM stack_totals GROUP BY 1)
    USING (id)
LEFT JOIN (SELECT process_id AS id, max(main.snapshots.id) AS snapshot_id, taken_at
           FROM main.snapshots GROUP BY 1) USING (id)
