SELECT function, file, line FROM main.stack_frames WHERE stack_id = ?1 ORDER BY depth
