if(GCWHY_FUZZ)
  add_subdirectory(fuzz)
  return()
endif()
add_subdirectory(unit)

# Debian's modules are not visible to a pyenv or conda Python that comes first on the PATH.
find_program(GCWHY_PYTHON python3 HINTS /usr/bin REQUIRED)
if(GCWHY_SANITIZE)
  set(kind --build=sanitized)
endif()

file(GLOB test_files CONFIGURE_DEPENDS e2e/test_*.py)
foreach(test_file IN LISTS test_files)
  get_filename_component(name ${test_file} NAME_WE)
  string(REPLACE "test_" "e2e." name ${name})
  add_test(NAME ${name} COMMAND ${GCWHY_PYTHON} -B -m pytest -q ${kind} ${test_file})
  # Status 5 is pytest's when the selection leaves nothing.
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT GCWHY_BUILD_DIR=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 5 TIMEOUT 600)
endforeach()
