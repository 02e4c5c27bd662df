INSERT INTO temp.uncertain_parts VALUES (?, ?, ?)
