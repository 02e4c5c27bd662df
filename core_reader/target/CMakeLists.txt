target_sources(gcwhy_objects PRIVATE
  copy.c core.c core_format.c core_notes.c debug_files.c debugger.c debuginfod.c doubts.c files.c
  freeze.c image.c linkage.c live.c live_capture.c module.c module_map.c process_memory.c procfs.c
  scopes.c stacks.c symbols.c target.c unpack.c unwind.c views.c)
