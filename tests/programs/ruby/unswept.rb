# Stops after marking, with most of the dead objects not swept yet.
require_relative "probe"

class Dead; end
class Kept; end

GC.disable
Thread.new do
  $kept = Array.new(30_000) do
    5.times { Dead.new }
    Kept.new
  end
  nil
end.join
GC.enable
GC.start(immediate_sweep: false)
Probe.fact "heap", "is_sweeping", GC.latest_gc_info(:state) == :sweeping ? 1 : 0
Probe.ready
