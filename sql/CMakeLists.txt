# Each NAME.sql here or in reports/ becomes `const char sql_NAME[]`, and each in queries/ a row of
# `sql_queries`, which ends with NULL. "sql/embedded.h" declares them.
file(GLOB sql_files CONFIGURE_DEPENDS *.sql reports/*.sql)
file(GLOB query_files CONFIGURE_DEPENDS queries/*.sql)

set(declarations "extern const char *const sql_queries[][2];\n")
set(definitions "")
set(queries "")
foreach(path IN LISTS sql_files query_files)
  cmake_path(GET path STEM name)
  gcwhy_read_as_c_string(${path} text)
  if(path IN_LIST query_files)
    string(APPEND queries "{\"${name}\", ${text}},\n")
  else()
    string(APPEND declarations "extern const char sql_${name}[];\n")
    string(APPEND definitions "const char sql_${name}[] = ${text};\n")
  endif()
endforeach()
string(APPEND definitions "const char *const sql_queries[][2] = {${queries}{0}};\n")

set(generated ${GCWHY_GENERATED_DIR})
file(CONFIGURE OUTPUT ${generated}/sql/embedded.h CONTENT "#pragma once\n@declarations@" @ONLY)
file(CONFIGURE OUTPUT ${generated}/sql/embedded.c CONTENT "@definitions@" @ONLY)

target_sources(gcwhy_objects PRIVATE ${generated}/sql/embedded.c)
install(DIRECTORY queries DESTINATION ${GCWHY_DATA_DIR})
