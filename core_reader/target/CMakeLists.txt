target_sources(gcwhy_objects PRIVATE
  core.c core_format.c core_notes.c debugger.c files.c freeze.c image.c live.c module.c
  module_map.c procfs.c symbols.c target.c unwind.c)
