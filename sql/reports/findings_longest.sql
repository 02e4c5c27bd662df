-- The totals have the longest pause even if its event was overwritten in the ring.
SELECT max_pause_ns, function, file, line, via FROM gc_sites WHERE pauses > 0
ORDER BY max_pause_ns DESC LIMIT 1
