# Holds objects on a C stack that it splits into several mappings, as guarding a key does.
# Its arguments say how it does that, and on which stack.
require_relative "probe"

MADVISE, MLOCK, MADV_DONTDUMP, PAGE = 28, 149, 16, 4096

class Held; end

def guard
  stack_pointer = File.read("/proc/thread-self/syscall").split[-2].hex
  page = (stack_pointer & -PAGE) + 4 * PAGE
  syscall MLOCK, page, PAGE
  syscall MADVISE, page, PAGE, MADV_DONTDUMP if ARGV.include?("secret")
  Probe.ready
end

def descend(depth) = depth.zero? ? guard : 1.upto(1) { descend(depth - 1) }

# While map runs, only its C frame has the results so far.
def hold = [*0..500].map { _1 < 500 ? Held.new : descend(100) }

Probe.fact "held", "objects", 500
case ARGV.first
when "thread" then Thread.new { hold }.join
when "fiber" then Fiber.new { hold }.resume
else hold
end
