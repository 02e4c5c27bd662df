set(generated ${GCWHY_GENERATED_DIR}/inspector/exports)

gcwhy_read_as_c_string(page.css css)
# The scripts become one, in this order.
foreach(name elements units selection flame_tree flame stacks sites axes timeline_charts timeline pause main)
  gcwhy_read_as_c_string(script/${name}.js text)
  string(APPEND js " ${text}")
endforeach()
file(CONFIGURE OUTPUT ${generated}/embedded.h @ONLY CONTENT
  "#pragma once\nstatic const char page_css[] = @css@;\nstatic const char page_js[] =@js@;\n")

find_program(PROTOC_C NAMES protoc-c protoc REQUIRED)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS pprof.proto)
if(${CMAKE_CURRENT_SOURCE_DIR}/pprof.proto IS_NEWER_THAN ${generated}/pprof.pb-c.c)
  # From 1.5.1 on, protoc-c says that it is deprecated, but protoc is a further package.
  execute_process(COMMAND ${PROTOC_C} --c_out=${generated} pprof.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} RESULT_VARIABLE status ERROR_VARIABLE errors)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "${PROTOC_C} failed: ${errors}")
  endif()
endif()

target_sources(gcwhy_objects PRIVATE ${generated}/pprof.pb-c.c)
