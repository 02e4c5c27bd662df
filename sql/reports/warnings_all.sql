SELECT message FROM warnings
