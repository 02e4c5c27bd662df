SELECT function, file, line, $inner AS amount FROM gc_sites GROUP BY function, file, line
