# Each NAME.sql here or in reports/ becomes `const char sql_NAME[]`, and each in queries/ a row of
# `sql_queries`, which ends with NULL. "sql/embedded.h" declares them.
file(GLOB sql_files CONFIGURE_DEPENDS *.sql reports/*.sql)
file(GLOB query_files CONFIGURE_DEPENDS queries/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sql_files} ${query_files})

set(declarations "extern const char *const sql_queries[][2];\n")
set(definitions "")
set(queries "")
foreach(path IN LISTS sql_files query_files)
  cmake_path(GET path STEM name)
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  if(path IN_LIST query_files)
    string(APPEND queries "{\"${name}\", \"${escaped}\"},\n")
  else()
    string(APPEND declarations "extern const char sql_${name}[];\n")
    string(APPEND definitions "const char sql_${name}[] = \"${escaped}\";\n")
  endif()
endforeach()
string(APPEND definitions "const char *const sql_queries[][2] = {${queries}{0}};\n")

set(generated ${PROJECT_BINARY_DIR}/generated)
file(CONFIGURE OUTPUT ${generated}/sql/embedded.h CONTENT "#pragma once\n@declarations@" @ONLY)
file(CONFIGURE OUTPUT ${generated}/sql/embedded.c CONTENT "@definitions@" @ONLY)

target_include_directories(gcwhy_objects PUBLIC ${generated})
target_sources(gcwhy_objects PRIVATE
  ${generated}/sql/embedded.c aggregates.c batch.c database.c heap_loader.c heap_writer.c scope.c
  statement.c trim.c writer.c)
install(DIRECTORY queries DESTINATION ${GCWHY_DATA_DIR})
