SELECT EXISTS (SELECT 1 FROM main.snapshot_parts WHERE part = 'heap')
