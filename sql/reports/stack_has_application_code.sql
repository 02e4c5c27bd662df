SELECT EXISTS (SELECT 1 FROM frame_origins WHERE stack_id = ? AND origin = 'application')
