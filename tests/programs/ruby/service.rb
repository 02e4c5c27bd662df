# A service to attach to, which checks its own results. Its argument says what it does between
# requests: "malloc", "threads" or "sleep". A request is a byte on stdin.
require_relative "probe"

$failures = 0

def churn
  texts = Array.new(500) { |index| "x" * (2000 + index) }
  $failures += 1 if texts.sum(&:size) != 1_124_750
end

def serve
  before = GC.count
  Object.new while GC.count < before + 5
  Probe.fact("serve", "collections", GC.count - before)
end

def serve_in_child
  Process.wait(fork { serve; Probe.fact("child", "pid", Process.pid) })
end

def run(mode)
  loop do
    Probe.announce
    churn until IO.select([$stdin], nil, nil, mode == "sleep" ? nil : 0)
    request = $stdin.sysread(1)
    request == "f" ? serve_in_child : serve
  end
rescue EOFError
  $is_ending = true
end

mode = ARGV[0]
threads = Array.new(mode == "threads" ? 3 : 0) { Thread.new { (churn; Thread.pass) until $is_ending } }
# As in a server, the main thread never wakes.
Thread.new { run(mode) }.join
threads.each(&:join)
Probe.fact("total", "failures", $failures)
