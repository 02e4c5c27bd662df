SELECT count(*) FROM main.sampling
