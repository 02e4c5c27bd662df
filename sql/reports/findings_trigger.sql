SELECT * FROM ($inner) WHERE triggered_gc LIMIT 1
