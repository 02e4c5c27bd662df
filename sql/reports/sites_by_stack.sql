-- Stacks that differ only in addresses within a line read the same, and so share a row.
SELECT iif(min(t.process_id) = max(t.process_id), t.process_id, NULL) AS process_id,
       min(t.stack_id) AS stack_id, s.function, s.file, s.line, s.via,
       sum(minor + major) AS collections, sum(minor) AS minor, sum(major) AS major,
       sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns,
       sum(compactions) AS compactions, sum(pauses) AS pauses, sum(iif(exact, 0, minor + major)) AS inexact,
       min(exact OR minor + major = 0) AS exact
FROM stack_totals AS t
LEFT JOIN stack_sites AS s USING (stack_id)
GROUP BY (
    SELECT group_concat(printf('%s %s:%d', f.function, f.file, f.line), char(10))
    FROM stack_frames AS f WHERE f.stack_id = t.stack_id)
