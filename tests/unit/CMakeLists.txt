pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# add_unit_test(NAME [SOURCE...]) builds and runs test_NAME.c.
function(add_unit_test name)
  add_executable(test_${name} test_${name}.c ${ARGN})
  set_target_properties(test_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(test_${name} PRIVATE gcwhy_objects PkgConfig::CMOCKA)
  add_test(NAME unit.${name} COMMAND test_${name})
endfunction()

add_unit_test(aarch64)
add_unit_test(analysis)
add_unit_test(memory)
add_unit_test(ring)
add_unit_test(rows)
add_unit_test(target)
add_unit_test(x86)
