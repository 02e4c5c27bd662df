SELECT sum(count) FROM heap_by_space
