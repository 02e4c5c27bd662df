#!/bin/sh
set -e
# GDB's Python leaves this directory behind when root runs GDB.
rm -rf /usr/share/gcwhy/gcwhy/__pycache__
