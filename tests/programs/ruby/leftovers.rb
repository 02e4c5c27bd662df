# What outlives its use: the locals of finished threads and fibers, and the names of removed methods.
require_relative "probe"

COUNT = 50
SIZE = 100_000
NAMES = 10_000
THREADS = {}
FIBERS = {}

def serve(table, key)
  Thread.current[:reply] = "r" * SIZE
  table[key] = true
  nil
end

COUNT.times do
  Thread.new { serve(THREADS, Thread.current) }.join
  Fiber.new { serve(FIBERS, Fiber.current) }.resume
end
stubbed = Class.new
NAMES.times do |serial|
  stubbed.alias_method("saved_#{serial}", :to_s)
  stubbed.remove_method("saved_#{serial}")
end
stubbed = nil
GC.start
# Stale words on the stack may share a few of them.
Probe.fact "locals", "bytes", (COUNT - 5) * SIZE
Probe.fact "symbols", "count", NAMES
Probe.ready
