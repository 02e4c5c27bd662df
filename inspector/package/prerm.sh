#!/bin/sh
set -e
# GDB's Python leaves this behind when root runs it.
rm -rf /usr/share/gcwhy/gcwhy/__pycache__
