SELECT allocator, malloc_total_used NOTNULL AS is_read, malloc_total_used AS used_size,
       malloc_total_free AS free_size, malloc_retained AS retained_size
FROM snapshots LEFT JOIN memory_parts ON snapshot_id = id
