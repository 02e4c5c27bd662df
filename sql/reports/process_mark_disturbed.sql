UPDATE processes SET times_are_disturbed = 1 WHERE id = ? AND started_at NOTNULL
