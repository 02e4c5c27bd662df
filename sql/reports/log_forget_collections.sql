DELETE FROM main.collections WHERE end_ns < ?
