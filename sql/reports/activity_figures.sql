SELECT 0 AS is_setting, name, value, caveat AS note, NULL AS set_by
FROM main.counters WHERE snapshot_id = ?1 AND value NOTNULL
UNION ALL
SELECT 1, name, value, origin, set_by FROM main.settings WHERE snapshot_id = ?1 AND value NOTNULL
