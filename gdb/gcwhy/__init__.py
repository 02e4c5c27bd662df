"""gcwhy's commands for GDB. They describe the inferior to libgcwhy.so, which does the reading."""
