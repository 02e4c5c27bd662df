SELECT snapshot_id, name, value, unit, exact, caveat FROM counters
