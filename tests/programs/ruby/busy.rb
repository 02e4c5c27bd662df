# Never rests: it changes and collects a heap in which 20,000 objects of one class always live.
require_relative "probe"

class Kept; end

def churn(round)
  table = {}
  200.times { |number| table["key #{number}"] = [round, "value" * number] }
  $recent[round % 50] = Fiber.new { Fiber.yield table }.tap(&:resume)
end

def tidy
  GC.start
end

$kept = Array.new(20_000) { Kept.new }
$recent = []
Probe.announce
(0..).each { |round| ARGV.include?("--collect") ? tidy : churn(round) }
