target_sources(gcwhy_objects PRIVATE
  ruby.c)
