-- From the totals, which have it even if the pause itself has left the ring.
SELECT max_pause_ns, function, file, line, via FROM gc_sites WHERE pauses > 0
ORDER BY max_pause_ns DESC LIMIT 1
