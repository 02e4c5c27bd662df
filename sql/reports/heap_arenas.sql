SELECT arena, used_size, free_size, resident_free_size
FROM malloc_arenas
ORDER BY coalesce(resident_free_size, free_size) + used_size DESC, arena
