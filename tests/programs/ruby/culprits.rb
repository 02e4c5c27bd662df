# Methods that each allocate on one line, and report the collections that happened meanwhile.
require_relative "probe"

class Orders
  LINES = { "Orders#parse" => __LINE__ + 3, "Orders.load" => __LINE__ + 7, "Orders#sweep" => __LINE__ + 11 }.freeze

  def parse(index)
    "order #{index}"
  end

  def self.load(_index)
    "x" * 4_000_000
  end

  def sweep(_index)
    GC.start
  end
end

# The first calls allocate inline caches, on other lines.
def measure(name, count)
  GC.disable
  100.times { |index| yield index } if count > 100
  yield 0 if count <= 100 && name != "Orders#sweep"
  GC.enable
  before = GC.count
  index = 0
  yield index while (index += 1) <= count
  collections = GC.count - before
  GC.disable
  Probe.fact(name, "collections", collections)
  Probe.fact(name, "line", Orders::LINES[name])
  Probe.fact(name, "by_#{GC.latest_gc_info.values_at(:gc_by, :major_by).compact.join("/")}", GC.count)
end

orders = Orders.new
measure("Orders#parse", 100_000) { |index| orders.parse(index) }
measure("Orders.load", 20) { |index| Orders.load(index) }
measure("Orders#sweep", 3) { |index| orders.sweep(index) }
Probe.fact("total", "heap", GC.stat(:heap_allocated_pages) * GC::INTERNAL_CONSTANTS[:HEAP_PAGE_SIZE])
Probe.ready
