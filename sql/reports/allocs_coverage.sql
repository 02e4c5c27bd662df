SELECT DISTINCT coverage FROM sampling WHERE coverage NOTNULL
