# A heap with every kind of class name and holder, which it dumps twice. It runs on Ruby 2.7 too.
require "objspace"
require_relative "probe"

ObjectSpace.trace_object_allocations_start

ModuleLeak, ClassLeak, GlobalLeak, ThreadLeak, Umlaut = Array.new(5) { Class.new }

module Shop
  CACHE = {}
  Point = Struct.new(:x)

  class Cart
    def initialize
      @count = 1
      @items = [ModuleLeak.new]
    end
  end

  class Till
    prepend Comparable
    @@receipts = Array.new(400) { ClassLeak.new }

    def self.größe
      Array.new(20) { Umlaut.new } # the line of Umlaut
    end
  end

  def self.fill(count)
    count.times { CACHE["secret key #{CACHE.size}"] = Cart.new } # the line of Cart
  end
end

def odd_classes
  Object.const_set(:Reloaded, Class.new)
  stale = Reloaded.new
  Object.send(:remove_const, :Reloaded)
  [stale, Class.new(Shop::Till).new, Class.new(Class.new(Shop::Point)).new(1), Shop::Point.new(2),
   Shop::Cart.allocate.extend(Enumerable), Class.new(Shop::Cart).allocate.extend(Enumerable),
   Module.new.const_set(:Inner, Class.new).new, Shop.singleton_class.singleton_class]
end

def dump(path, **options)
  File.open(path, "w") { |file| ObjectSpace.dump_all(output: file, **options) }
end

Shop.fill(500)
$audit = Array.new(300) { GlobalLeak.new }
$odd = [odd_classes, Shop::Till.größe, "\xff\xfe", "\x7f\0\x1b\"\\", "é", 1e300, 2**80, 1r, /a/]
$text = "secret text " * 1000
$quoted = eval("[Umlaut.new]", nil, 'odd "name" \\q.rb')
thread = Thread.new do
  Thread.current[:session] = Array.new(200) { ThreadLeak.new }
  sleep
end
Thread.pass until thread.stop?
GC.start
dump("before.json")

generation = GC.count
Shop.fill(250)
GC.start
dump("full.json", full: true)
dump("since.json", since: generation) if RUBY_VERSION >= "3"

# From the dump to the core, nothing may be allocated or freed. The first round fills the caches.
require "io/wait"
ObjectSpace.trace_object_allocations_stop # with it, Ruby 3.2.2 crashes below
ready = "ready #{Process.pid}\n"
rounds = [[File::NULL, File.open(File::NULL, "w"), 0], ["dump.json", $stdout, nil]]
rounds.each do |path, listener, timeout|
  file = File.open(path, "w")
  GC.start
  GC.disable
  ObjectSpace.dump_all(output: file)
  file.close
  listener.syswrite(ready)
  $stdin.wait_readable(timeout)
end
