target_sources(gcwhy_objects PRIVATE
  collector.c collector_backlog.c collector_heaps.c collector_losses.c database_file.c
  installation.c listener.c notes.c problems.c recorded.c recording.c snapshot_job.c
  # A program that we start.
  child.c launch.c launch_options.c witness.c
  # One that is running already.
  attach.c call.c family.c safe_point.c)
