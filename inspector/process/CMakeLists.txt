target_sources(gcwhy_objects PRIVATE
  child.c collector.c database_file.c installation.c launch.c launch_options.c listener.c
  problems.c recording.c witness.c)
