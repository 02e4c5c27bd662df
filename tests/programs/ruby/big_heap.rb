# About as many objects as ARGV says: records with strings and arrays, in an index with cross links.
# At each stop but the first, it has just timed ObjectSpace.dump_all.
require "objspace"
require_relative "probe"

class Record
  attr_writer :peer

  def initialize(number)
    @name = "record #{number}"
    @tags = ["tag #{number % 1000}", number]
    @peer = nil
  end
end

def build(count)
  random = Random.new(1)
  index = (0...count).to_h { |number| [number, Record.new(number)] }
  index.each_value { |record| record.peer = index[random.rand(count)] }
end

INDEX = build(Integer(ARGV[0]) / 4)
GC.start
Probe.fact "heap", "objects", GC.stat(:heap_live_slots)
loop do
  Probe.ready
  start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
  File.open("dump.json", "w") { |file| ObjectSpace.dump_all(output: file) }
  Probe.fact "dump", "ns", Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) - start
end
