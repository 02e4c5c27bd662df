# Leaks parcels through a class variable, and buffers through fibers that never wake.
module Depot
  enum State : UInt8
    Packed
    Sent
  end

  record Size, width : Int32, height : Float64

  class Parcel
    @notes = [] of String

    def initialize(@label : String, padding = 300)
      @notes << "to #{label}" + "x" * padding
    end
  end

  class Crate < Parcel
  end

  class Sample
    @count = -7_i64
    @ratio = 0.1_f32
    @mode = :express
    @count_or_class : Int64 | Parcel.class = Crate
    @size = Size.new(3, 1.5)
    @state = State::Sent
    @flags = {true, 'B', 200_u8}
    @nothing : String? = nil
    @number : Int32 | String = 12
    @text : Int32 | String = "literal"
    @queue = [1, 2, 3, 4]
    @ring = Deque(Int16).new(4)
    @prices = {"a" => 1.0, "b" => 2.5, "c" => 4.0, "d" => 8.0}
    @crates = [Crate.new("é#{1 + 1}", 0)] of Parcel

    def initialize
      @queue.shift
      6.times do |n| # wraps around the end of the buffer
        @ring.shift if @ring.size == 3
        @ring << n.to_i16
      end
      @prices.delete("a")
      @prices.delete("c")
    end
  end

  class Shelf
    class_getter sample = Sample.new
    class_getter parcels = {} of String => Parcel
    class_getter decoys = [] of Array(Int32) | Array({Int32, String})
  end

  GATE = Channel(Nil).new

  @[NoInline]
  def self.manifest(count : Int32) : String
    text = ""
    count.times { |n| text += "<row>#{n}</row>" } # hot
    text
  end

  def self.tidy # a release build inlines this
    GC.collect
  end

  @[NoInline]
  def self.guard
    buffer = Array(Int64).new(20_000, 1_i64)
    GATE.receive # waits
    puts buffer.sum
  end

  def self.watch
    buffer = Array(Int64).new(10_000, 2_i64)
    spawn(name: "watcher") do
      GATE.receive # watches
      puts buffer.sum
    end
  end

  def self.fact(name, number)
    puts "fact depot #{name} #{number}"
  end

  def self.fill
    3000.times { |n| Shelf.parcels["p#{n}"] = Parcel.new("p#{n}") }
    70.times { |n| Shelf.parcels["c#{n}"] = Crate.new("c#{n}") }
    # These buffers start with the type id of Parcel, and some have its size.
    id = Parcel.crystal_instance_type_id
    (1..24).each do |count|
      Shelf.decoys << Array.new(count, id) << Array.new(count, {id, "decoy"})
    end
  end
end

Depot.fill
40.times { spawn { Depot.guard } }
30.times { Depot.watch }
Fiber.yield
300.times { Depot.manifest(200) }
Depot.tidy
Depot.fact "parcels", Depot::Shelf.parcels.count { |_, parcel| parcel.class == Depot::Parcel }
Depot.fact "crates", Depot::Shelf.parcels.count { |_, parcel| parcel.class == Depot::Crate }
Depot.fact "note", Depot::Shelf.parcels["p0"].@notes[0].object_id
Depot.fact "sample", Depot::Shelf.sample.object_id
puts "inspect #{Depot::Shelf.sample.inspect}"
puts "ready #{Process.pid}"
STDOUT.flush
STDIN.gets

# Damages the list of fibers, in a way that the collector does not notice.
Fiber.current.previous = Fiber.current
puts "ready #{Process.pid}"
STDOUT.flush
STDIN.gets
