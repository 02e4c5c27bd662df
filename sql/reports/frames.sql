SELECT function, file, line, is_library FROM stack_frames WHERE stack_id = ?1 ORDER BY depth
