SELECT address, type, field, word, problem
FROM main.faults
WHERE snapshot_id IN chosen_snapshots ORDER BY rowid
