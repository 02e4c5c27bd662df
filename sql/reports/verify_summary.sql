SELECT (SELECT sum(count + garbage_count) FROM heap_by_space) AS objects, faults FROM snapshots
