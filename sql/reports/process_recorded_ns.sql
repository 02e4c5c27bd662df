SELECT recorded_ns FROM processes WHERE id = ?
