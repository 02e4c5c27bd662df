target_sources(gcwhy_objects PRIVATE
  copy.c core.c core_format.c core_notes.c debugger.c doubts.c files.c freeze.c image.c linkage.c
  debug_files.c debuginfod.c
  live.c live_capture.c module.c module_map.c pagemap.c procfs.c scopes.c stacks.c symbols.c
  target.c unpack.c unwind.c views.c)
