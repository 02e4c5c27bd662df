-- The tables of a gcwhy database as of version 1, to which schema_2.sql adds. docs/database.md
-- describes each column.
-- Sizes are bytes and times nanoseconds. What was not measured is NULL.

CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    pid INTEGER,
    parent_pid INTEGER,
    command TEXT,
    runtime TEXT,
    runtime_version TEXT,
    mode TEXT,
    source TEXT NOT NULL DEFAULT 'record', -- or 'core', 'process' or 'debugger'
    started_at INTEGER, -- NULL, like the rest, for a process without history
    recorded_ns INTEGER,
    cpu_ns INTEGER,
    lost_events INTEGER, -- the sum of the next three
    overwritten_events INTEGER,
    dropped_events INTEGER, -- the oldest, for --max-size
    unseen_collections INTEGER,
    gap_events INTEGER, -- overwritten events in the middle of the history
    times_are_lower_bounds INTEGER,
    times_are_disturbed INTEGER
);

-- Each size is valid until the next sample.
CREATE TABLE memory_samples (
    process_id INTEGER NOT NULL REFERENCES processes,
    taken_at INTEGER NOT NULL,
    resident_size INTEGER NOT NULL,
    PRIMARY KEY (process_id, taken_at)
) WITHOUT ROWID;

CREATE TABLE warnings (
    process_id INTEGER NOT NULL REFERENCES processes,
    message TEXT NOT NULL,
    UNIQUE (process_id, message)
);

-- The stacks of a history have positive ids, and those of a snapshot's threads negative ones.
CREATE TABLE stacks (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes
);

CREATE TABLE stack_frames (
    stack_id INTEGER NOT NULL REFERENCES stacks,
    depth INTEGER NOT NULL, -- 0 is innermost
    function TEXT,
    file TEXT,
    line INTEGER,
    is_library INTEGER NOT NULL,
    PRIMARY KEY (stack_id, depth)
) WITHOUT ROWID;

-- All that was charged to a stack since recording began, lost events included.
CREATE TABLE stack_totals (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    stack_id INTEGER REFERENCES stacks,
    cause TEXT,
    exact INTEGER NOT NULL,
    minor INTEGER,
    major INTEGER,
    compactions INTEGER,
    pauses INTEGER,
    pause_ns INTEGER,
    max_pause_ns INTEGER,
    cpu_ns INTEGER
);

-- A row for each process whose allocations were sampled.
CREATE TABLE sampling (
    process_id INTEGER PRIMARY KEY REFERENCES processes,
    interval_bytes INTEGER NOT NULL, -- the mean; 1 for every allocation
    coverage TEXT,
    stopped_at INTEGER, -- NULL unless it stopped early
    stop_reason TEXT,
    untracked_samples INTEGER NOT NULL, -- left out of the live bytes, for lack of room
    untracked_bytes INTEGER NOT NULL
);

CREATE TABLE stack_allocations (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    stack_id INTEGER REFERENCES stacks,
    samples INTEGER,
    bytes INTEGER,
    live_bytes INTEGER
);

CREATE TABLE collections (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    kind TEXT,
    cause TEXT,
    compactions INTEGER,
    start_ns INTEGER,
    end_ns INTEGER,
    heap_before INTEGER,
    heap_after INTEGER,
    thread INTEGER,
    stack_id INTEGER REFERENCES stacks,
    exact INTEGER NOT NULL,
    reason TEXT
);

-- Here collection_id may name a collection that is unfinished or lost. Query `pauses` instead.
CREATE TABLE pause_events (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    collection_id INTEGER,
    phase TEXT,
    cause TEXT,
    start_ns INTEGER,
    duration_ns INTEGER,
    cpu_ns INTEGER,
    thread INTEGER,
    domain INTEGER,
    stack_id INTEGER REFERENCES stacks
);

CREATE INDEX pauses_by_collection ON pause_events (collection_id);

CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    taken_at INTEGER,
    complete INTEGER NOT NULL,
    heap_size INTEGER,
    resident_size INTEGER,
    faults INTEGER
);

-- The parts that a snapshot has: 'counters', 'stacks', 'heap' or 'strings'.
CREATE TABLE snapshot_parts (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    part TEXT NOT NULL
);

CREATE TABLE omissions (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    part TEXT NOT NULL,
    message TEXT NOT NULL
);

CREATE TABLE counters (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    name TEXT NOT NULL,
    value INTEGER,
    unit TEXT,
    exact INTEGER NOT NULL,
    caveat TEXT
);

CREATE TABLE settings (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    name TEXT NOT NULL,
    value INTEGER,
    unit TEXT,
    origin TEXT,
    set_by TEXT
);

CREATE TABLE threads (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    thread INTEGER,
    domain INTEGER,
    stack_id INTEGER NOT NULL REFERENCES stacks,
    gc_phase TEXT,
    gc_cause TEXT,
    triggered_gc INTEGER NOT NULL
);

-- `count`, `size` and `external_size` are of what is reachable, the uncertain included.
CREATE TABLE heap_by_type (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    type TEXT NOT NULL,
    count INTEGER NOT NULL,
    size INTEGER NOT NULL,
    external_size INTEGER NOT NULL,
    uncertain_count INTEGER NOT NULL,
    uncertain_size INTEGER NOT NULL,
    garbage_count INTEGER NOT NULL,
    garbage_size INTEGER NOT NULL,
    garbage_external_size INTEGER NOT NULL
);

CREATE TABLE heap_by_space (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    space TEXT NOT NULL,
    count INTEGER NOT NULL,
    size INTEGER NOT NULL,
    external_size INTEGER NOT NULL,
    uncertain_count INTEGER NOT NULL,
    uncertain_size INTEGER NOT NULL,
    garbage_count INTEGER NOT NULL,
    garbage_size INTEGER NOT NULL,
    garbage_external_size INTEGER NOT NULL
);

CREATE TABLE faults (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    type TEXT,
    field INTEGER,
    word INTEGER,
    problem TEXT NOT NULL
);

-- A holder is a global, a stack frame or the like. Each reachable object is charged to one holder.
CREATE TABLE holders (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    lasting_name TEXT NOT NULL,
    thread INTEGER,
    exact INTEGER NOT NULL,
    retained_size INTEGER NOT NULL,
    retained_external_size INTEGER NOT NULL,
    retained_count INTEGER NOT NULL,
    address INTEGER, -- of the object that retains the most
    PRIMARY KEY (snapshot_id, id)
) WITHOUT ROWID;

-- The graph, with numbers in place of names. Query `objects`, `refs` and `roots` instead.

CREATE TABLE heap_types (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    id INTEGER NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (snapshot_id, id)
) WITHOUT ROWID;

CREATE TABLE heap_objects (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    type_id INTEGER NOT NULL,
    size INTEGER NOT NULL,
    external_size INTEGER NOT NULL,
    is_young INTEGER NOT NULL,
    reachable INTEGER NOT NULL,
    exact INTEGER NOT NULL,
    retained_size INTEGER, -- NULL, like the rest, for garbage
    retained_external_size INTEGER,
    retained_count INTEGER,
    dominator INTEGER,
    holder_id INTEGER,
    parent INTEGER,
    PRIMARY KEY (snapshot_id, address)
) WITHOUT ROWID;

CREATE TABLE heap_refs (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    src INTEGER NOT NULL,
    position INTEGER NOT NULL,
    dst INTEGER NOT NULL,
    label, -- an index or a name
    exact INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, src, position)
) WITHOUT ROWID;

CREATE TABLE heap_roots (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    holder_id INTEGER NOT NULL,
    PRIMARY KEY (snapshot_id, address, holder_id)
) WITHOUT ROWID;

-- Objects that a holder inside the heap, such as a closure's variable, holds alone.
CREATE TABLE heap_variables (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    holder_id INTEGER NOT NULL,
    owner INTEGER NOT NULL, -- the object that has the variable
    PRIMARY KEY (snapshot_id, address)
) WITHOUT ROWID;

CREATE TABLE strings (
    snapshot_id INTEGER NOT NULL REFERENCES snapshots,
    address INTEGER NOT NULL,
    length INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (snapshot_id, address)
) WITHOUT ROWID;
