add_subdirectory(commands)
add_subdirectory(output)
add_subdirectory(process)
add_subdirectory(recorder)
