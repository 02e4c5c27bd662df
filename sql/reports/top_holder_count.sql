SELECT count(*) FROM holders WHERE retained_count > 0
