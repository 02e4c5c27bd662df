SELECT * FROM ($inner) ORDER BY promoted_bytes DESC, bytes DESC
