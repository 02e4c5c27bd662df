set(generated ${GCWHY_GENERATED_DIR}/inspector/exports)

gcwhy_read_as_c_string(page.css css)
gcwhy_read_as_c_string(page.js js)
file(CONFIGURE OUTPUT ${generated}/embedded.h @ONLY CONTENT
  "#pragma once\nstatic const char page_css[] = @css@;\nstatic const char page_js[] = @js@;\n")

find_program(PROTOC_C protoc-c REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pprof.proto)
if(${CMAKE_CURRENT_SOURCE_DIR}/pprof.proto IS_NEWER_THAN ${generated}/pprof.pb-c.c)
  execute_process(COMMAND ${PROTOC_C} --c_out=${generated} pprof.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
endif()

target_sources(gcwhy_objects PRIVATE ${generated}/pprof.pb-c.c)
