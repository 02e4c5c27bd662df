# Makes as many of one thing as its arguments say, for the benchmark of growth.
require_relative "probe"

count = Integer(ARGV[1])

# Each number takes another way through these two methods, so each gives another stack.
def left(bits, depth) = depth.zero? ? "x" * 2000 : descend(bits, depth)
def right(bits, depth) = depth.zero? ? "x" * 2000 : descend(bits, depth)
def descend(bits, depth) = bits.odd? ? left(bits >> 1, depth - 1) : right(bits >> 1, depth - 1)

case ARGV[0]
when "holders" then count.times { |n| eval("$global#{n} = [#{n}.to_s]") }
when "classes" then count.times { |n| Object.const_set("Class#{n}", Class.new) }
when "stacks" then KEPT = Array.new(count) { |n| descend(n, 16) }
end
Probe.ready unless ARGV[0] == "stacks"
