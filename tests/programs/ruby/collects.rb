# Collects in the ways that its arguments name, and reports the runtime's counters.
require_relative "probe"

def churn(count)
  kept = Array.new(2000)
  count.times { |index| kept[index % kept.size] = [index.to_s] }
end

def report(subject)
  GC.disable
  stat = GC.stat
  Probe.fact(subject, "minor", stat[:minor_gc_count])
  Probe.fact(subject, "major", stat[:major_gc_count])
  Probe.fact(subject, "compactions", stat[:compact_count])
  GC.enable
end

WAYS = {
  "plain" => -> { [churn(30_000), GC.start, GC.start(full_mark: false)] },
  "growth" => -> { Array.new(400_000) { [] } },
  "large" => -> { Array.new(400_000) { [] }.tap { 12.times { GC.start } } },
  "threads" => -> { Array.new(3) { Thread.new { churn(20_000) } }.each(&:join) },
  "fibers" => -> { Enumerator.new { |out| loop { out << churn(5000) } }.then { |e| 6.times { e.next } } },
  "compaction" => lambda do
    GC.compact
    GC.auto_compact = true
    Array.new(60_000) { [] }
    GC.start(immediate_sweep: false)
    churn(20_000)
  end,
  "minor_only" => lambda do
    GC.config(rgengc_allow_full_mark: false) if GC.respond_to?(:config)
    Array.new(60_000) { [] }
  end,
  "fork" => lambda do
    report("before")
    GC.disable
    child = fork do
      GC.enable
      churn(30_000)
      GC.start
      report("child")
      Probe.fact("child", "pid", Process.pid)
    end
    Process.wait(child)
    GC.enable
  end,
  # Each starts with no free slot of its own, so many of them start by collecting.
  "ractors" => lambda do
    Warning[:experimental] = false
    40.times do
      ractor = Ractor.new { Array.new(3000) { [] }.size }
      ractor.respond_to?(:value) ? ractor.value : ractor.take
    end
    churn(20_000)
  end
}.freeze

at_exit do
  next unless Process.pid == MAIN

  report("total")
  GC.disable
  Probe.fact("total", "ns", GC.total_time)
  Probe.fact("total", "pid", Process.pid)
end

MAIN = Process.pid
ARGV.each { |way| WAYS.fetch(way).call }
