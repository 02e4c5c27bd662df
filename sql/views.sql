-- The views of a gcwhy database. A filtered report creates them again in the temporary schema,
-- over views that shadow the tables, so no name here may be qualified with `main`.

CREATE VIEW pauses AS
SELECT p.id, p.process_id, c.id AS collection_id, p.phase, p.cause, p.start_ns, p.duration_ns,
       p.cpu_ns, p.thread, p.domain, p.stack_id
FROM pause_events AS p
LEFT JOIN collections AS c ON c.id = p.collection_id;

-- A stack's site is its innermost frame outside the libraries, or else its innermost frame
-- with a file, or else its innermost frame.
CREATE VIEW stack_sites AS
SELECT s.id AS stack_id, site.depth, site.function, site.file, site.line, callee.function AS via
FROM stacks AS s
CROSS JOIN stack_frames AS site ON site.stack_id = s.id AND site.depth = coalesce(
    (SELECT depth FROM stack_frames WHERE stack_id = s.id AND NOT is_library ORDER BY depth LIMIT 1),
    (SELECT depth FROM stack_frames WHERE stack_id = s.id AND file NOTNULL ORDER BY depth LIMIT 1),
    0)
LEFT JOIN stack_frames AS callee ON callee.stack_id = s.id AND callee.depth = site.depth - 1;

CREATE VIEW gc_sites AS
SELECT t.process_id, s.function, s.file, s.line, s.via,
       sum(t.minor + t.major) AS collections, sum(t.minor) AS minor, sum(t.major) AS major,
       sum(t.pause_ns) AS pause_ns, max(t.max_pause_ns) AS max_pause_ns,
       sum(t.compactions) AS compactions, sum(t.pauses) AS pauses, sum(iif(t.exact, 0, t.minor + t.major)) AS inexact,
       min(t.exact OR t.minor + t.major = 0) AS exact
FROM stack_totals AS t
LEFT JOIN stack_sites AS s ON s.stack_id = t.stack_id
GROUP BY t.process_id, s.function, s.file, s.line, s.via
ORDER BY collections DESC, pause_ns DESC, t.process_id, s.function, s.file, s.line, s.via;

-- All that happened under a function. A recursive one counts once per stack.
CREATE VIEW gc_functions AS
SELECT t.process_id, f.function,
       sum(t.minor + t.major) AS collections, sum(t.minor) AS minor, sum(t.major) AS major,
       sum(t.pause_ns) AS pause_ns, max(t.max_pause_ns) AS max_pause_ns,
       sum(t.compactions) AS compactions, sum(t.pauses) AS pauses, sum(iif(t.exact, 0, t.minor + t.major)) AS inexact,
       min(t.exact OR t.minor + t.major = 0) AS exact
FROM stack_totals AS t
JOIN (SELECT DISTINCT stack_id, function FROM stack_frames
      WHERE function <> '...' AND stack_id IN (SELECT stack_id FROM stack_totals)) AS f
    ON f.stack_id = t.stack_id
GROUP BY t.process_id, f.function
ORDER BY collections DESC, pause_ns DESC, t.process_id, f.function;

CREATE VIEW allocation_sites AS
SELECT a.process_id, s.function, s.file, s.line,
       sum(a.samples) AS samples, sum(a.bytes) AS bytes, sum(a.live_bytes) AS live_bytes,
       sum(a.promoted_bytes) AS promoted_bytes
FROM stack_allocations AS a
LEFT JOIN stack_sites AS s ON s.stack_id = a.stack_id
GROUP BY a.process_id, s.function, s.file, s.line
ORDER BY bytes DESC, a.process_id, s.function, s.file, s.line;

CREATE VIEW objects AS
SELECT o.snapshot_id, o.address, t.name AS type, o.size, o.external_size, o.reachable,
       o.retained_size, o.retained_external_size, o.dominator, o.retained_count,
       iif(o.is_young, 'minor', 'major') AS space, o.exact, o.parent, o.holder_id, h.name AS holder
FROM heap_objects AS o
LEFT JOIN heap_types AS t ON t.snapshot_id = o.snapshot_id AND t.id = o.type_id
LEFT JOIN holders AS h ON h.snapshot_id = o.snapshot_id AND h.id = o.holder_id;

CREATE VIEW refs AS
SELECT snapshot_id, src, dst, iif(typeof(label) = 'integer', '[' || label || ']', label) AS label,
       exact, position
FROM heap_refs;

CREATE VIEW roots AS
SELECT r.snapshot_id, h.kind, h.name, r.address, o.retained_size, o.retained_external_size,
       h.thread, h.exact, o.holder_id <> r.holder_id AS shared, r.holder_id
FROM heap_roots AS r
CROSS JOIN holders AS h ON h.snapshot_id = r.snapshot_id AND h.id = r.holder_id
CROSS JOIN heap_objects AS o ON o.snapshot_id = r.snapshot_id AND o.address = r.address;
