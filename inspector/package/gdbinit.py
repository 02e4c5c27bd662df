"""Gives every GDB gcwhy's commands. Delete this file to load them only with `gcwhy gdb`."""

# This file outlives the package's removal. It runs in the user's namespace, so it binds no name.
if __import__("os").path.exists("/usr/share/gcwhy/gcwhy-gdb.py"):
    __import__("gdb").execute("source /usr/share/gcwhy/gcwhy-gdb.py")
