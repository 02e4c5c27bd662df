DELETE FROM main.pause_events WHERE (collection_id IS NULL AND start_ns + duration_ns < ?1)
    OR collection_id IN (SELECT id FROM main.collections WHERE end_ns < ?1)
