add_subdirectory(cli)
add_subdirectory(exports)
add_subdirectory(package)
add_subdirectory(recorder)

# The breakpoint recorder is the second host of this code: see recorder/tracking/host.h.
file(GLOB_RECURSE tracking CONFIGURE_DEPENDS recorder/base/*.c recorder/ring/*.c
  recorder/tracking/*.c)
target_sources(gcwhy_objects PRIVATE ${tracking})
