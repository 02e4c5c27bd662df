# Allocates on known lines of a strictly periodic loop, and reports the bytes of each.
require_relative "probe"
require "objspace"

class Stock
  LINES = { "Stock#small" => __LINE__ + 3, "Stock#large" => __LINE__ + 7 }.freeze

  def small
    []
  end

  def large(item)
    [item, item, item, item, item, item, item, item, item, item, item, item]
  end

  def fill(rounds)
    while (rounds -= 1) >= 0
      3.times { small }
      large(rounds)
    end
  end
end

rounds = Integer(ARGV[0])
stock = Stock.new
stock.fill(rounds)
{ "Stock#small" => [3 * rounds + 1, stock.small], "Stock#large" => [rounds + 1, stock.large(0)] }.each do |name, (count, example)|
  Probe.fact(name, "objects", count)
  Probe.fact(name, "bytes", count * ObjectSpace.memsize_of(example))
  Probe.fact(name, "line", Stock::LINES[name])
end
Probe.ready
