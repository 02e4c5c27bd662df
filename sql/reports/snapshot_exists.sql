SELECT count(*) FROM main.snapshots WHERE id = ? AND process_id IN (SELECT id FROM processes)
