SELECT type AS name, size + external_size AS size, count FROM heap_by_type
