# This goes into other people's programs: it needs only libc, and is never sanitized.
add_library(gcwhy_recorder_objects OBJECT
  announce.c clock.c environment.c files.c frame_rules.c imports.c loader.c memory_file.c recorder.c
  redirect.c resource_limits.c ring_files.c ring_stacks.c ring_writer.c sampler.c unwind.c
  boehm/allocations.c boehm/api.c boehm/callbacks.c boehm/collections.c boehm/exit_figures.c
  boehm/install.c boehm/live.c boehm/second_copy.c boehm/stack.c boehm/symbols.c
  ocaml/collections.c ocaml/exit_figures.c ocaml/install.c ocaml/pause.c ocaml/primitive.c
  ocaml/probe_hooks.c ocaml/probe_ocaml4.c ocaml/probe_ocaml5.c ocaml/runtime.c ocaml/spans.c
  ocaml/stack.c ocaml/stretches.c
  ruby/allocations.c ruby/api.c ruby/collections.c ruby/exit_figures.c ruby/install.c ruby/labels.c
  ruby/ractors.c ruby/stack.c
  ${PROJECT_SOURCE_DIR}/core_reader/x86.c
  ${PROJECT_SOURCE_DIR}/core_reader/boehm/figures.c
  ${PROJECT_SOURCE_DIR}/core_reader/ocaml/cause.c
  ${PROJECT_SOURCE_DIR}/core_reader/ocaml/figures.c
  ${PROJECT_SOURCE_DIR}/core_reader/ocaml/layout.c
  ${PROJECT_SOURCE_DIR}/core_reader/ruby/figures.c
  ${PROJECT_SOURCE_DIR}/core_reader/ruby/layout.c)
# musl lacks the functions of _FORTIFY_SOURCE, and link-time optimization loses symbol versions.
target_compile_options(gcwhy_recorder_objects PUBLIC -U_FORTIFY_SOURCE -fno-lto
  "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/old_libc.h")

function(add_recorder name entry)
  add_library(${name} SHARED ${entry})
  target_link_libraries(${name} PRIVATE gcwhy_recorder_objects)
  # Binding at load keeps the dynamic linker, and its lock, out of the collector.
  target_link_options(${name} PRIVATE -static-libgcc LINKER:-z,now LINKER:--no-undefined)
  install(TARGETS ${name} LIBRARY DESTINATION ${GCWHY_LIBRARY_DIR})
endfunction()

add_recorder(gcwhy-recorder preload.c)
add_recorder(gcwhy-recorder-late late_load.c)
