target_sources(gcwhy_objects PRIVATE
  activity.c blocks.c bytecode.c cause.c census.c counters.c descriptors.c domains.c globals.c
  layout.c marshal.c namer.c ocaml.c regions.c settings.c stack_tops.c stack_walk.c stacks.c
  systhreads.c types.c world.c)
