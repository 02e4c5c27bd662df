SELECT label, dst FROM main.refs WHERE snapshot_id = ? AND src = ? ORDER BY position
