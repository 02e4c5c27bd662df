target_sources(gcwhy_objects PRIVATE
  activity.c bytecode.c cause.c counters.c descriptors.c domains.c dwarf_layout.c figures.c
  globals.c instructions.c layout.c marshal.c namer.c ocaml.c stack_tops.c stack_walk.c stacks.c
  stops.c systhreads.c world.c
  # The heap.
  blocks.c ephemerons.c externals.c fields.c graph.c initializers.c module_roots.c pointers.c
  printer.c regions.c runtime_roots.c stack_roots.c types.c)
