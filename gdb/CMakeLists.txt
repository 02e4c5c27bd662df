set(python_files
  gcwhy-gdb.py gcwhy/__init__.py gcwhy/commands.py gcwhy/inferior.py gcwhy/library.py
  gcwhy/recording.py)

foreach(file IN LISTS python_files)
  configure_file(${file} ${PROJECT_BINARY_DIR}/${GCWHY_DATA_DIR}/${file} COPYONLY)
  cmake_path(GET file PARENT_PATH directory)
  install(FILES ${file} DESTINATION ${GCWHY_DATA_DIR}/${directory})
endforeach()
