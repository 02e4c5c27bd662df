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

-- What `top` shows, so that it need not load the graph. A snapshot of version 1 has none of it.
ALTER TABLE holders ADD COLUMN external_is_estimate INTEGER;
ALTER TABLE holders ADD COLUMN closure TEXT;
ALTER TABLE holders ADD COLUMN closure_count INTEGER;

CREATE TABLE top_objects (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    rank INTEGER NOT NULL,
    address INTEGER NOT NULL,
    uncertain_size INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, rank)
) WITHOUT ROWID;

-- For each sampled object and each of top_objects, the nearest of top_objects that dominates it.
-- This spares a report the climb through a long list. It is left out if nothing was sampled.
CREATE TABLE nearest_retainers (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    retainer INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, address)
) WITHOUT ROWID;

-- The uncertain memory, inside and outside the heap. A row is of a holder, of a type or of both.
CREATE TABLE uncertain_parts (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    holder_id INTEGER,
    type TEXT,
    size INTEGER NOT NULL
);

INSERT INTO uncertain_parts
SELECT o.snapshot_id, holder_id, name, sum(size + external_size)
FROM heap_objects AS o
CROSS JOIN heap_types AS t ON t.snapshot_id = o.snapshot_id AND t.id = o.type_id
WHERE reachable AND NOT exact
GROUP BY o.snapshot_id, holder_id, name;

-- The rows of heap_objects in fewer bytes. SQLite stores 0 and 1 in no bytes and small numbers in
-- few, so most columns are differences. heap_graph_writer.c writes the same encoding.
CREATE TABLE packed_objects (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    type_id INTEGER NOT NULL,
    size INTEGER NOT NULL,
    external_size INTEGER NOT NULL,
    flags INTEGER NOT NULL,   -- 1: young; 2: garbage; 4: uncertain; 8: it retains an estimate
    dominated_size INTEGER,   -- what it retains besides itself; NULL, like the rest, for garbage
    dominated_external_size INTEGER,
    dominated_count INTEGER,
    holder_id INTEGER,
    parent_offset INTEGER,    -- from the object's address, in words
    dominator_offset INTEGER, -- the same, or 0 if the parent is the dominator
    PRIMARY KEY (snapshot_id, address)
) WITHOUT ROWID;

INSERT INTO packed_objects
SELECT snapshot_id, address, type_id, size, external_size,
       is_young + 2 * (NOT reachable) + 4 * (NOT exact), retained_size - size,
       retained_external_size - external_size, retained_count - 1, holder_id,
       (parent - address) / 8, iif(dominator = parent, 0, (dominator - address) / 8)
FROM heap_objects;

DROP TABLE heap_objects;

CREATE VIEW heap_objects AS
SELECT snapshot_id, address, type_id, size, external_size, flags & 1 AS is_young,
       flags & 2 = 0 AS reachable, flags & 4 = 0 AS exact, size + dominated_size AS retained_size,
       external_size + dominated_external_size AS retained_external_size,
       1 + dominated_count AS retained_count,
       address + 8 * iif(dominator_offset = 0, parent_offset, dominator_offset) AS dominator,
       holder_id, address + 8 * parent_offset AS parent, flags & 8 <> 0 AS external_is_estimate
FROM packed_objects;

-- For the last lines of the log.
CREATE INDEX collections_by_start ON collections (start_ns);

-- For reports that read the figures of each of many processes.
CREATE INDEX counters_by_snapshot ON counters (snapshot_id);
CREATE INDEX settings_by_snapshot ON settings (snapshot_id);
