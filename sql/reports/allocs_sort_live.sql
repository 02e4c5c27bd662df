SELECT * FROM ($inner) ORDER BY live_bytes DESC, bytes DESC
