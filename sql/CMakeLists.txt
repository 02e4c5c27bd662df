# Each NAME.sql here or in reports/ becomes `const char sql_NAME[]`, declared in "sql/embedded.h".
file(GLOB sql_files CONFIGURE_DEPENDS *.sql reports/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sql_files})

set(declarations "")
set(definitions "")
foreach(path IN LISTS sql_files)
  cmake_path(GET path STEM name)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND declarations "extern const char sql_${name}[];\n")
  string(APPEND definitions "const char sql_${name}[] = \"${escaped}\";\n")
endforeach()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${generated}/sql/embedded.h CONTENT "#pragma once\n@declarations@" @ONLY)
file(CONFIGURE OUTPUT ${generated}/sql/embedded.c CONTENT "@definitions@" @ONLY)

target_include_directories(gcwhy_objects PUBLIC ${generated})
target_sources(gcwhy_objects PRIVATE
  ${generated}/sql/embedded.c aggregates.c database.c scope.c statement.c writer.c)
