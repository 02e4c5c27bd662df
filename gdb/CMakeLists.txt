file(GLOB_RECURSE python_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gcwhy-gdb.py gcwhy/*.py)

foreach(file IN LISTS python_files)
  configure_file(${file} ${PROJECT_BINARY_DIR}/${GCWHY_DATA_DIR}/${file} COPYONLY)
  cmake_path(GET file PARENT_PATH directory)
  install(FILES ${file} DESTINATION ${GCWHY_DATA_DIR}/${directory})
endforeach()
