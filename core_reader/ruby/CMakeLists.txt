target_sources(gcwhy_objects PRIVATE
  counters.c figures.c frames.c ivars.c layout.c locate.c names.c pages.c printer.c ruby.c
  statics.c stops.c tables.c threads.c values.c vm.c
  # The heap.
  c_stacks.c census.c classes.c code_names.c conservative.c contexts.c fields.c graph.c imemos.c
  links.c roots.c wrappers.c)
