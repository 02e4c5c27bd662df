-- Each stack's site and figures, in the order of enum figure in page_stacks.h.
SELECT process_id, stack_id, function, file, line, pauses, pause_ns, max_pause_ns, collections, major,
       inexact, bytes, promoted_bytes, live_bytes, samples
FROM (
    SELECT process_id, stack_id, sum(pauses) AS pauses, sum(pause_ns) AS pause_ns,
           max(max_pause_ns) AS max_pause_ns, sum(collections) AS collections, sum(major) AS major,
           sum(inexact) AS inexact, sum(bytes) AS bytes, sum(promoted_bytes) AS promoted_bytes,
           sum(live_bytes) AS live_bytes, sum(samples) AS samples
    FROM (SELECT process_id, stack_id, pauses, pause_ns, max_pause_ns, minor + major AS collections,
                 major, iif(exact, 0, minor + major) AS inexact,
                 0 AS bytes, 0 AS promoted_bytes, 0 AS live_bytes, 0 AS samples
          FROM stack_totals
          UNION ALL
          SELECT process_id, stack_id, 0, 0, 0, 0, 0, 0, bytes, promoted_bytes, live_bytes, samples
          FROM stack_allocations)
    GROUP BY process_id, stack_id)
LEFT JOIN stack_sites USING (stack_id)
