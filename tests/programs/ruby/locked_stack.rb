# Locks a page of its stack, which splits it. With an argument, it also keeps that out of cores.
require_relative "probe"

MADVISE, MLOCK, MADV_DONTDUMP, PAGE = 28, 149, 16, 4096

class Held; end

def descend(depth) = depth.zero? ? Probe.ready : 1.times { descend(depth - 1) }

page = File.read("/proc/self/maps")[/-(\h+) .*\[stack\]/, 1].hex - 16 * PAGE
syscall MLOCK, page, PAGE
syscall MADVISE, page, PAGE, MADV_DONTDUMP if ARGV.any?
Probe.fact "held", "objects", 500
# While map runs, only its C frame has the results so far.
[*0..500].map { _1 < 500 ? Held.new : descend(300) }
