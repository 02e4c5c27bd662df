-- Turns the tables of version 1 (schema.sql) into those of version 2.

ALTER TABLE stack_allocations ADD COLUMN promoted_bytes INTEGER;

-- The objects whose allocation is known. A sampled object stands for `bytes` of memory like it.
CREATE TABLE object_allocations (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    stack_id INTEGER NOT NULL REFERENCES stacks,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, address)
) WITHOUT ROWID;
