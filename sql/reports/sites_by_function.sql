-- A function's sites together. gc_functions would add what its callees triggered.
SELECT iif(min(process_id) = max(process_id), process_id, NULL) AS process_id, function, file,
       sum(collections) AS collections, sum(minor) AS minor, sum(major) AS major,
       sum(pause_ns) AS pause_ns, max(max_pause_ns) AS max_pause_ns,
       sum(compactions) AS compactions, sum(pauses) AS pauses, sum(inexact) AS inexact,
       min(exact) AS exact
FROM gc_sites
GROUP BY function, file
