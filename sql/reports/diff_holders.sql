SELECT lasting_name || iif(exact, '', ' [uncertain]') AS name,
       retained_size + retained_external_size AS size, retained_count AS count
FROM holders
