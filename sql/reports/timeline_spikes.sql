-- The pauses whose ids are in the JSON array ?1, with their indices there and their starts from ?2.
SELECT ids.key AS point, start_ns - ?2 AS offset, phase, cause, pid, thread
FROM json_each(?1) AS ids
CROSS JOIN main.pause_events AS pause ON pause.id = ids.value
LEFT JOIN main.processes ON processes.id = process_id
