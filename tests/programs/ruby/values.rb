# Values to show. It prints the address of each, and what `inspect` gives.
require "objspace"
require_relative "probe"

Point = Struct.new(:x, :y)

class Order
  def initialize
    @number = 7
    @lines = [Point.new(1, "two")]
  end
end

$values = [
  [nil, true, false, -5, 1.5, 0.0, -0.1, 1e300, Float::INFINITY, 2**64, -(2**100)],
  ["text", "say \"hi\"\n", "é", "long " * 8, :name, :"two words", "made #{1 + 1}".to_sym],
  [1..5, 1...5, (1..), /a+b/, Order, Comparable, [], {}],
  { "key" => [1], 2 => { 3 => nil } },
  (1..9).to_h { [_1, _1 * 2] },
  Order.new
]
GC.disable
$values.each do |value|
  address = ObjectSpace.dump(value)[/0x\h+/]
  puts "value #{address} #{value.inspect.sub(/:0x0+/, ":0x").sub("1.0e+300", "1e+300").gsub("=>", " => ").squeeze(" ")}"
end
Probe.ready
