# Calls one of Ruby's C functions, between two readings of its own counters.
require_relative "probe"

COUNTERS = { allocated_objects: :total_allocated_objects, minor: :minor_gc_count, major: :major_gc_count }.freeze
ERROR = RuntimeError.new.tap { |error| error.set_backtrace([]) }

def measure(subject)
  objects = GC.stat(:total_allocated_objects)
  minor = GC.stat(:minor_gc_count)
  major = GC.stat(:major_gc_count)
  begin
    yield
  rescue RuntimeError
    nil
  end
  figures = [GC.stat(:total_allocated_objects) - objects, GC.stat(:minor_gc_count) - minor,
             GC.stat(:major_gc_count) - major]
  COUNTERS.each_key.zip(figures) { |name, figure| Probe.fact(subject, name, figure) }
end

# The first round allocates inline caches. Array#sort! is rb_ary_sort_bang.
list = [1, 2]
2.times do
  measure("returned") { list.sort! { GC.start; 20_000.times { Object.new }; 1 } }
  measure("raised") { list.sort! { 30.times { Object.new }; raise ERROR } }
end
