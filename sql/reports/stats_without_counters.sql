SELECT group_concat(pid, ', ') AS pids
FROM processes
WHERE id NOT IN (SELECT process_id FROM main.snapshots)
