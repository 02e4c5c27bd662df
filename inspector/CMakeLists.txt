add_subdirectory(cli)
add_subdirectory(exports)
add_subdirectory(package)
add_subdirectory(recorder)

# The recorder's own logic: see its self.h.
target_sources(gcwhy_objects PRIVATE
  recorder/files.c recorder/loader.c recorder/memory_file.c recorder/resource_limits.c
  recorder/ring_files.c recorder/ring_stacks.c recorder/ring_writer.c
  recorder/boehm/collections.c recorder/ruby/collections.c
  recorder/ocaml/collections.c recorder/ocaml/pause.c recorder/ocaml/runtime.c
  recorder/ocaml/spans.c recorder/ocaml/stretches.c)
target_compile_definitions(gcwhy_objects PRIVATE RECORDS_FROM_OUTSIDE)
