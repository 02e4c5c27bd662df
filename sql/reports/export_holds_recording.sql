SELECT count(*) FROM processes WHERE source = 'record'
