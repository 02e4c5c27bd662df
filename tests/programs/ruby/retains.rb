# Keeps objects of several kinds amid garbage, and reports the real size of what each method keeps.
# The argument says what else happens to the heap meanwhile.
require_relative "probe"
require "objspace"

class Leak
  Point = Struct.new(:x, :y, :z, :w)
  CHUNK = "c" * 4096

  def initialize = (@a = @b = @c = @d = @e = 0)

  def plain(_) = Object.new
  def point(n) = Point.new(n, n, n, n)
  def text(n) = "t" * (1000 + n % 100)
  def list(n) = Array.new(200, n)
  def table(n) = { a: n, b: n, c: n, d: n, e: n, f: n, g: n, h: n, i: n }
  def huge_text(_) = "h" * (1 << 20)
  def huge_list(n) = Array.new(100_000, n)
  def mixed(n) = "m" * (n % 4000 == 0 ? 2 << 20 : 1)

  def grown(_)
    text = +""
    text << CHUNK while text.bytesize < 500_000
    text
  end

  def garbage(n) = ["g" * 2000, Array.new(50, n), Object.new]
  def released(_) = "r" * 500
end

# Rounds between two objects that a method keeps.
PERIODS = { plain: 1, point: 1, text: 8, list: 8, table: 4, mixed: 1, huge_text: 4000,
            huge_list: 4000, grown: 4000 }.freeze
ROUNDS = 40_000

def build(leak)
  kept = PERIODS.transform_values { [] }
  released = []
  ROUNDS.times do |n|
    PERIODS.each { |name, period| kept[name] << leak.send(name, n) if n % period == 0 }
    released << leak.released(n) if n < ROUNDS / 2
    released.clear if n == ROUNDS * 3 / 4
    leak.garbage(n)
    GC.start(immediate_mark: false, immediate_sweep: false) if n % 15_000 == 0
  end
  kept
end

def run(mode)
  GC.auto_compact = true if mode == "auto_compact"
  ObjectSpace.trace_object_allocations_start if mode == "traced"
  $kept = build(Leak.new)
  GC.compact if mode == "compact"
  4.times { GC.start } # enough to empty the transient heap, and to notice a sample that went astray
  $kept.each do |name, objects|
    Probe.fact("Leak##{name}", "bytes", objects.sum { |each| ObjectSpace.memsize_of(each) })
  end
  Probe.fact("heap", "compactions", GC.stat(:compact_count))
  Probe.fact("heap", "pid", Process.pid)
  Probe.ready if ARGV[1] == "wait"
end

if ARGV[0] == "fork"
  $inherited = Array.new(10) { Leak.new.huge_text(0) }
  Process.wait(fork { run("fork") })
else
  run(ARGV[0])
end
