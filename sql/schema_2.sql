-- Turns the tables of version 1 (schema.sql) into those of version 2.

ALTER TABLE stack_allocations ADD COLUMN promoted_bytes INTEGER;
ALTER TABLE processes ADD COLUMN peak_resident_size INTEGER;
ALTER TABLE memory_samples ADD COLUMN cpu_ns INTEGER;

-- The objects whose allocation is known. A sampled object stands for `bytes` of memory like it.
CREATE TABLE object_allocations (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    stack_id INTEGER NOT NULL REFERENCES stacks,
    bytes INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, address)
) WITHOUT ROWID;

-- The memory around a snapshot's heap. A size is NULL if it is unknown.
CREATE TABLE memory_parts (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    estimated_size INTEGER,     -- the part of the objects' external sizes that is an estimate
    resident_heap_size INTEGER, -- of the collector's heap and the objects' external memory
    malloc_used_size INTEGER,   -- from here to jit_size: resident, and in no other part
    malloc_free_size INTEGER,
    tables_size INTEGER,
    stack_size INTEGER,
    file_size INTEGER,
    jit_size INTEGER,
    shared_size INTEGER,
    allocator TEXT,
    malloc_total_used INTEGER,  -- from here on: the allocator's own totals, resident or not
    malloc_total_free INTEGER,
    malloc_retained INTEGER
);

CREATE TABLE malloc_arenas (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    arena INTEGER NOT NULL,
    used_size INTEGER NOT NULL,
    free_size INTEGER NOT NULL,
    resident_free_size INTEGER
);

-- The types whose external sizes were found by following pointers in C memory.
CREATE TABLE estimated_types (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    type TEXT NOT NULL
);

-- The suspended fibers that have the same stack. `address` is of the object of one of them.
CREATE TABLE fibers (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    stack_id INTEGER NOT NULL REFERENCES stacks,
    count INTEGER NOT NULL,
    address INTEGER NOT NULL
);
