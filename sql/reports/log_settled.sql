-- Collections that ended before this moment have all their pauses: the pause in which they ended
-- is over, and other threads have had ?1 nanoseconds to end theirs.
SELECT min(started_at + recorded_ns - ?1, (SELECT max(start_ns + duration_ns) FROM main.pause_events))
FROM processes
