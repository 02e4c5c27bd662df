target_sources(gcwhy_objects PRIVATE
  error.c frame.c free_memory.c functions.c heap.c heap_builder.c history.c instructions.c
  program.c progress.c range.c redaction.c ring_check.c ring_reader.c scratch.c shown_value.c
  snapshot.c stack_names.c static_data.c x86.c)

add_subdirectory(boehm)
add_subdirectory(native)
add_subdirectory(ocaml)
add_subdirectory(ruby)
add_subdirectory(target)
