SELECT EXISTS (SELECT 1 FROM stacks WHERE has_application_code(id))
