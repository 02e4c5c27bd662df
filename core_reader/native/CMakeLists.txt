target_sources(gcwhy_objects PRIVATE calls.c frames.c names.c types.c)
