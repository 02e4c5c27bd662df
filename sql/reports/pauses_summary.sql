SELECT * FROM pause_summary
