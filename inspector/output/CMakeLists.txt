target_sources(gcwhy_objects PRIVATE console.c format.c report.c rows.c table.c)
