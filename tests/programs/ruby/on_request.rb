# Allocates on request. "k" keeps cells amid garbage, "d" drops them all, and "f" forks and goes on
# in the child. Each request ends with a compaction. "r" starts a Ractor.
require "objspace"
require_relative "probe"

def keep_cells = Array.new(20_000) { |index| "c" * (100 + index % 300) }
def make_garbage = 100_000.times { Object.new }

def keep
  $kept << (cells = keep_cells)
  Probe.fact("keep", "bytes", [cells, *cells].sum { |each| ObjectSpace.memsize_of(each) })
end

$kept = []
loop do
  Probe.announce
  case $stdin.sysread(1)
  when "k" then keep
  when "d" then $kept.each(&:clear)
  when "f" then (Process.wait; exit) if fork
  when "r" then $ractor = Ractor.new { sleep }; next
  end
  make_garbage
  GC.compact
rescue EOFError
  break
end
