target_sources(gcwhy_objects PRIVATE
  console.c csv.c format.c html.c layout.c report.c rows.c table.c terminal.c)
