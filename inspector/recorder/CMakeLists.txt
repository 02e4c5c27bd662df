# The recorder is loaded into other programs, so it needs only libc, and is never sanitized.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(preload|late_load)\\.c$|/recorder/arch/.*/")
file(GLOB arch_sources CONFIGURE_DEPENDS arch/${CMAKE_SYSTEM_PROCESSOR}/*.c)
file(GLOB_RECURSE decoders CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/core_reader/arch/*.c)
set(shared_with_reader boehm/figures.c
  ocaml/cause.c ocaml/figures.c ocaml/layout.c ruby/gc_settings.c ruby/layout.c)
list(TRANSFORM shared_with_reader PREPEND ${PROJECT_SOURCE_DIR}/core_reader/)
add_library(gcwhy_recorder_objects OBJECT ${sources} ${arch_sources} ${decoders}
  ${shared_with_reader})
target_compile_definitions(gcwhy_recorder_objects PUBLIC HOST_IS_IN_PROCESS)
# musl lacks the functions of _FORTIFY_SOURCE, and link-time optimization loses symbol versions.
target_compile_options(gcwhy_recorder_objects PUBLIC -U_FORTIFY_SOURCE -fno-lto
  "SHELL:-include ${CMAKE_CURRENT_SOURCE_DIR}/base/old_libc.h")

function(add_recorder name entry)
  add_library(${name} SHARED ${entry})
  target_link_libraries(${name} PRIVATE gcwhy_recorder_objects)
  # Binding at load keeps the dynamic linker, and its lock, out of the collector.
  target_link_options(${name} PRIVATE -static-libgcc LINKER:-z,now LINKER:--no-undefined)
  install(TARGETS ${name} LIBRARY DESTINATION ${GCWHY_LIBRARY_DIR})
endfunction()

add_recorder(gcwhy-recorder preload.c)
add_recorder(gcwhy-recorder-late late_load.c)
