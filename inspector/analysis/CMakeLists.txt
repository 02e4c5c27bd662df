target_sources(gcwhy_objects PRIVATE
  analysis.c census.c dominators.c guesses.c largest.c paths.c reach.c retained.c sharing.c steps.c
  variables.c)
