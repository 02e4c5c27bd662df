# This goes into other people's programs: it needs only libc, and is never sanitized.
add_library(gcwhy_recorder SHARED
  announce.c clock.c frame_rules.c imports.c recorder.c redirect.c ring_files.c ring_writer.c
  sampler.c unwind.c
  boehm/allocations.c boehm/api.c boehm/callbacks.c boehm/collections.c boehm/install.c
  boehm/live.c boehm/stack.c boehm/symbols.c
  ocaml/collections.c ocaml/install.c ocaml/pause.c ocaml/primitive.c ocaml/probe_hooks.c
  ocaml/probe_ocaml4.c ocaml/probe_ocaml5.c ocaml/runtime.c ocaml/stack.c
  ruby/allocations.c ruby/api.c ruby/collections.c ruby/install.c ruby/labels.c ruby/ractors.c
  ruby/stack.c
  ${PROJECT_SOURCE_DIR}/core_reader/x86.c
  ${PROJECT_SOURCE_DIR}/core_reader/ocaml/cause.c
  ${PROJECT_SOURCE_DIR}/core_reader/ocaml/layout.c)
set_target_properties(gcwhy_recorder PROPERTIES OUTPUT_NAME gcwhy-recorder)
# Binding at load keeps the dynamic linker, and its lock, out of the collector.
target_link_options(gcwhy_recorder PRIVATE -static-libgcc LINKER:-z,now LINKER:--no-undefined)
install(TARGETS gcwhy_recorder LIBRARY DESTINATION ${GCWHY_LIBRARY_DIR})
