target_sources(gcwhy_objects PRIVATE error.c frame.c snapshot.c)

add_subdirectory(target)
