INSERT INTO allocation_parts VALUES ((SELECT max(id) FROM chosen_snapshots), ?, ?, ?, ?, ?, ?, ?)
