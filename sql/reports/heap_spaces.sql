SELECT * FROM heap_by_space ORDER BY space
