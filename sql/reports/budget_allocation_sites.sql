SELECT function, file, line, $inner AS amount FROM allocation_sites GROUP BY function, file, line
