INSERT INTO chosen_processes VALUES (?1)
