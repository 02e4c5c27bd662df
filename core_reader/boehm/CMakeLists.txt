target_sources(gcwhy_objects PRIVATE
  boehm.c counters.c figures.c locate.c namer.c printer.c settings.c stacks.c stops.c threads.c
  # The heap.
  blocks.c census.c free_lists.c graph.c references.c stack_roots.c static_roots.c typing.c
  zeroed_blocks.c)
