SELECT * FROM gc_functions
