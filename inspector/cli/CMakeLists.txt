# The executable only calls the library, which GDB loads too.
add_executable(gcwhy main.c)
target_include_directories(gcwhy PRIVATE ${LIBRARIES_INCLUDE_DIRS})
target_link_libraries(gcwhy PRIVATE gcwhy_library)
target_compile_options(gcwhy PRIVATE ${sanitizers})
target_link_options(gcwhy PRIVATE ${sanitizers})
set_target_properties(gcwhy PROPERTIES INSTALL_RPATH "$ORIGIN/../${GCWHY_LIBRARY_DIR}")
install(TARGETS gcwhy RUNTIME DESTINATION bin)
