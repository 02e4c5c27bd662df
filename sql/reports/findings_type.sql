SELECT * FROM ($inner) WHERE count > 0 LIMIT 1
