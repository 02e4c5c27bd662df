SELECT * FROM gc_sites
