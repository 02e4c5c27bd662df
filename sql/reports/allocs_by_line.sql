SELECT * FROM allocation_sites
