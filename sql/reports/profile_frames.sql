SELECT coalesce(function, '?'), file, line, is_library FROM stack_frames
WHERE stack_id = ? ORDER BY depth DESC
