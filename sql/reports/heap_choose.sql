-- Keeps only the snapshot ?1 chosen, or the latest if ?1 is NULL.
DELETE FROM chosen_snapshots WHERE id != coalesce(?1, (SELECT max(id) FROM chosen_snapshots))
