# Fills each global from one line, mostly with buffers from malloc, and reports that line.
require "objspace"
require_relative "probe"

ObjectSpace.trace_object_allocations_start if ARGV[0] == "traced"
def made(name, line) = Probe.fact(name, "line", line)

made("$rows", __LINE__); $rows = Array.new(20_000) { |i| "r" * (300 + i % 7) }
made("$blobs", __LINE__); $blobs = Array.new(3) { "x" * 2_000_000 }
made("$index", __LINE__); $index = (1..100_000).to_h { |i| [i, i] }
made("$tables", __LINE__); $tables = Array.new(3000) { (1..40).to_h { |i| [i, i] } }
GC.start
Probe.ready
