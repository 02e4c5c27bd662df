# Keeps an array, waits, and then meets the fate that its argument names.
require_relative "probe"

class Kept; end

# Ruby checks the stack in calls of methods, but not there.
def descend
  Marshal.dump(50_000.times.reduce([]) { |inner, _| [inner] })
end

def collect
  loop do
    $hoard = Array.new(20_000) { [_1] }.select { _1[0].odd? }
    GC.start(full_mark: false)
    GC.start
    GC.compact
  end
end

def exhaust_memory
  $hoard = []
  loop { $hoard << "x" * 100_000 }
rescue NoMemoryError
  Process.kill(:ABRT, Process.pid)
end

$kept = Array.new(5000) { Kept.new }
GC.start
Probe.fact "kept", "objects", 5001
Probe.ready
case ARGV.first
when "collects" then collect
when "exhausts_memory" then exhaust_memory
when "overflows_stack" then descend
when "drops" then $kept.clear && Probe.ready
end
