# A heap with something of every kind, held in every way. It is dumped to the file that ARGV names.
require "set"
require "monitor"
require "stringio"
require_relative "heap_probe"

Point = Struct.new(:x, :y)
Wide = Struct.new(*(1..100).map { |number| :"field#{number}" })

class Order
  def initialize(number)
    @number = number
    @customer = "customer #{number} " * (number % 40 + 1)
    @lines = Array.new(number % 12) { |line| { sku: "sku #{line}", line => Point.new(line, "y") } }
    number.modulo(9).times { |extra| instance_variable_set(:"@extra#{extra}", [extra.to_s]) }
  end
end

# So many shapes that its objects get tables instead.
class Unruly
  def initialize(number)
    3.times { |index| instance_variable_set(:"@v#{number}_#{index}", "value #{index}") }
  end
end

module Shop
  ORDERS = Array.new(400) { |number| Order.new(number) }
  INDEX = ORDERS.each_slice(3).to_h { |orders| ["key #{orders.object_id}", orders] }
  @settings = { name: +"shop", limit: 2**200, ratio: 1e300, span: ("a".."z"), exact: 3r / 7 }

  class Till
    @@drawers = Array.new(50) { |number| Wide.new("first #{number}", *Array.new(99) { +"rest" }) }
  end
end

def counter(name)
  log = Array.new(20) { |number| "#{name} #{number}" }
  -> { log << name }
end

def variety
  long = "text " * 500
  many = Array.new(300) { |number| "element #{number}" }
  thinned = (1..200).to_h { |number| ["k#{number}", "v#{number}"] }
  (1..200).step(2) { |number| thinned.delete("k#{number}") }
  small = { a: +"a", b: +"b", c: +"c" }.tap { |hash| hash.delete(:b) }
  tagged = Array.new(40) { |number| "tag #{number}".tap { _1.instance_variable_set(:@note, [1.5, +"n"]) } }
  queue = Queue.new
  30.times { |number| queue << "job #{number}" }
  anonymous = Class.new(Order) { def extra = "extra" }
  [long.dup, long[100..], many[10, 200], many, thinned, small, tagged, queue, anonymous.new(7),
   Hash.new { |hash, key| hash[key] = long }, Hash.new(+"default"), {}.compare_by_identity,
   Array.new(100) { |number| Unruly.new(number) }, Set.new(%w[a b c].map(&:dup)), Monitor.new,
   "wide".encode("UTF-32LE") * 400, /(\w+) (\d+)/.match("item 12"), StringIO.new(+"buffer"),
   Object.new.extend(Comparable), long.method(:upcase), (1..9).each_slice(2), Time.now,
   "dynamic #{rand}".to_sym, RuntimeError.new(+"kept"), Point.new(1, 2).tap { _1.instance_variable_set(:@z, +"z") },
   Array.new(100) { |number| counter("counter #{number}") }]
end

$variety = variety
$fibers = Array.new(10) do |number|
  Fiber.new do
    rows = Array.new(30) { |row| "fiber #{number} row #{row}" }
    Fiber.yield
    rows
  end.tap(&:resume)
end
started = Queue.new
$threads = Array.new(3) do |number|
  Thread.new do
    Thread.current[:cache] = Array.new(30) { |row| "thread #{number} row #{row}" }
    pending = Array.new(30) { |row| "pending #{row}" }
    started << true
    sleep
    pending
  end.tap { started.pop }
end
Thread.pass until $threads.all?(&:stop?)
at_exit { $variety }
ObjectSpace.define_finalizer(Shop::ORDERS, counter("finalizer"))

GC.compact if ARGV.include?("--compact")
Probe.dump_heap(ARGV[0])
