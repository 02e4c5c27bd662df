cmake_minimum_required(VERSION 3.20)
project(gcwhy VERSION 0.1.0 LANGUAGES C)

option(GCWHY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GCWHY_FUZZ "With GCWHY_TESTS, build the fuzzers instead, which need clang" OFF)
set(GCWHY_SANITIZE_FLAGS -Og CACHE STRING "Further compiler options for what is sanitized")
option(GCWHY_TESTS "Build the tests, which need cmocka and pytest" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "gcwhy runs on Linux on x86-64 and arm64 only.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE GCWHY_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-missing-field-initializers)
include_directories(${PROJECT_SOURCE_DIR})

# The build tree has the layout of an installation, so the parts find each other the same way in both.
set(GCWHY_LIBRARY_DIR lib/gcwhy)
set(GCWHY_DATA_DIR share/gcwhy)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${GCWHY_LIBRARY_DIR})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libdw libelf sqlite3 jansson glib-2.0
  libarchive zlib libprotobuf-c yajl)
find_library(LIBIBERTY iberty REQUIRED) # for C++ names

# Everything but the recorder and the main functions. Unit tests link the same objects.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  core_reader/*.c inspector/*.c sql/*.c)
list(FILTER sources EXCLUDE REGEX "^inspector/(recorder/|package/|cli/main\\.c)")
add_library(gcwhy_objects OBJECT ${sources})
target_link_libraries(gcwhy_objects PUBLIC PkgConfig::LIBRARIES ${LIBIBERTY} m)
# The heap's index counts bits in its inner loop. Every x86-64 processor since 2008 has POPCNT.
target_compile_options(gcwhy_objects PRIVATE -ftree-vectorize $<$<STREQUAL:${CMAKE_SYSTEM_PROCESSOR},x86_64>:-mpopcnt>)
target_precompile_headers(gcwhy_objects PRIVATE <glib.h> <jansson.h> <sqlite3.h>)
if(GCWHY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  target_compile_options(gcwhy_objects PUBLIC ${sanitizers} ${GCWHY_SANITIZE_FLAGS} -g1)
  target_link_options(gcwhy_objects PUBLIC ${sanitizers})
endif()

add_library(gcwhy_library SHARED)
set_target_properties(gcwhy_library PROPERTIES OUTPUT_NAME gcwhy)
target_link_libraries(gcwhy_library PRIVATE gcwhy_objects)
# GDB has a libiberty of its own.
target_link_options(gcwhy_library PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS gcwhy_library LIBRARY DESTINATION ${GCWHY_LIBRARY_DIR})

set(GCWHY_GENERATED_DIR ${PROJECT_BINARY_DIR}/generated)
target_include_directories(gcwhy_objects PUBLIC ${GCWHY_GENERATED_DIR})

function(gcwhy_read_as_c_string path result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  set(${result} "\"${escaped}\"" PARENT_SCOPE)
endfunction()

# The script that reads OCaml's build files is part of the library. Building it needs no OCaml.
foreach(name compiler files declarations modules fields)
  gcwhy_read_as_c_string(${PROJECT_SOURCE_DIR}/core_reader/ocaml/reader/${name}.ml text)
  string(APPEND ocaml_reader " ${text}")
endforeach()
file(CONFIGURE OUTPUT ${GCWHY_GENERATED_DIR}/ocaml_reader.h
  CONTENT "#pragma once\n#define OCAML_READER@ocaml_reader@\n" @ONLY)

add_subdirectory(sql)
add_subdirectory(inspector)
add_subdirectory(gdb)

if(GCWHY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
