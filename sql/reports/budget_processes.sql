-- Each process's latest counters, and the number of collections in its history.
SELECT runtime, snapshot_id, iif(started_at, coalesce(collections, 0), NULL) AS collections,
       parent_pid IN (SELECT pid FROM main.processes WHERE pid NOTNULL) IS TRUE AS may_be_fork
FROM processes
LEFT JOIN (SELECT process_id AS id, sum(minor + major) AS collections FROM stack_totals GROUP BY 1)
    USING (id)
LEFT JOIN (SELECT process_id AS id, max(id) AS snapshot_id FROM main.snapshots GROUP BY 1) USING (id)
