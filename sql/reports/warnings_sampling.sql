SELECT pid, printf('sampling stopped after %.3f s, so later allocations are missing: %s.',
                   (stopped_at - started_at) / 1e9, stop_reason) AS message
FROM sampling JOIN processes ON id = process_id WHERE stopped_at NOTNULL
UNION ALL
SELECT pid, printf('the live bytes are lower bounds: the recorder had no room to follow %d samples'
                   || ' of %d bytes in all. A longer interval needs less.',
                   untracked_samples, untracked_bytes)
FROM sampling JOIN processes ON id = process_id WHERE untracked_samples > 0
