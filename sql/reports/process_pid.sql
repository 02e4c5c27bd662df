SELECT pid FROM processes WHERE id = ?
