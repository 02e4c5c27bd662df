target_sources(gcwhy_objects PRIVATE
  caveats.c command.c heap_source.c interruption.c options.c quantities.c scripts.c sections.c
  shell.c source.c stored_value.c
  # For export.
  draft.c export_database.c export_page.c export_profile.c findings.c
  # For GDB.
  debuggee.c debugger.c measure.c questions.c tracker.c
  # One for each command.
  allocs.c diff.c export.c gdb.c heap.c help.c log.c pauses.c record.c run.c show.c sites.c sql.c
  stack.c stats.c top.c verify.c why.c)

# The executable only calls the library, which GDB loads too.
add_executable(gcwhy main.c)
target_include_directories(gcwhy PRIVATE ${LIBRARIES_INCLUDE_DIRS})
target_link_libraries(gcwhy PRIVATE gcwhy_library)
target_compile_options(gcwhy PRIVATE ${sanitizers})
target_link_options(gcwhy PRIVATE ${sanitizers})
set_target_properties(gcwhy PROPERTIES INSTALL_RPATH "$ORIGIN/../${GCWHY_LIBRARY_DIR}")
install(TARGETS gcwhy RUNTIME DESTINATION bin)
