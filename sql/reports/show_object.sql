SELECT o.address, type, size, length, content
FROM main.objects AS o LEFT JOIN main.strings USING (snapshot_id, address)
WHERE snapshot_id = ? AND o.address <= ? ORDER BY o.address DESC LIMIT 1
