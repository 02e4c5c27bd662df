target_sources(gcwhy_objects PRIVATE
  error.c frame.c history.c program.c ring_reader.c snapshot.c stack_names.c x86.c)

add_subdirectory(ocaml)
add_subdirectory(target)
