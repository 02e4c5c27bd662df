# Installs the man page, bash completion and manual, and configures the .deb that `cpack` builds.

add_executable(write_man_page man_page.c)
target_link_libraries(write_man_page PRIVATE gcwhy_objects)
set_target_properties(write_man_page PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_custom_command(OUTPUT gcwhy.1.gz DEPENDS write_man_page
  COMMAND write_man_page > gcwhy.1 COMMAND gzip -9nf gcwhy.1)
add_custom_target(man_page ALL DEPENDS gcwhy.1.gz)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gcwhy.1.gz DESTINATION share/man/man1)
install(FILES completion.sh DESTINATION share/bash-completion/completions RENAME gcwhy)
install(FILES ${PROJECT_SOURCE_DIR}/README.md DESTINATION share/doc/gcwhy)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/gcwhy RENAME copyright)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/gcwhy
  FILES_MATCHING REGEX "\\.(md|ml|rb|c|png)$")

# Only the package puts anything outside the prefix.
set(staged ${CMAKE_CURRENT_BINARY_DIR}/debian)
configure_file(gdbinit.py ${staged}/etc/gdb/gdbinit.d/gcwhy.py COPYONLY NO_SOURCE_PERMISSIONS)
configure_file(prerm.sh ${staged}/prerm COPYONLY
  FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ
                   WORLD_EXECUTE)
file(WRITE ${staged}/conffiles "/etc/gdb/gdbinit.d/gcwhy.py\n")
set(CPACK_INSTALLED_DIRECTORIES ${staged}/etc etc)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${staged}/conffiles ${staged}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "tells why a garbage collector ran, and what holds memory")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
  "gcwhy shows which call sites triggered the collections of an OCaml, Ruby or
Boehm GC program, how long the pauses were, and what retains its heap. It
reads a live process or a core dump, from the shell, GDB or SQL.")
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The gcwhy contributors")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libsqlite3-0 (>= 3.40)") # for the SQL syntax that gcwhy uses
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "gdb (>= 13)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, libdebuginfod1, sqlite3")
include(CPack)
