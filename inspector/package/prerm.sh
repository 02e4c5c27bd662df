#!/bin/sh
set -e
# GDB's Python leaves this directory behind when root runs GDB.
find /usr/share/gcwhy -name __pycache__ -prune -exec rm -r {} +
