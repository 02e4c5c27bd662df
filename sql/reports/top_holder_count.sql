SELECT count(*) FROM holders WHERE retained_count + retained_external_size > 0
