SELECT snapshot_id, name, value, unit, origin, set_by FROM settings
