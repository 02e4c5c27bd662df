-- Replaces the one chosen snapshot.
UPDATE chosen_snapshots SET id = ?1
