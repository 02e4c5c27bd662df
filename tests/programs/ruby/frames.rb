# Collects under frames of all kinds. Each time it prints the label that Ruby 3.4 gives the frame,
# and its own backtrace, with the fields in hexadecimal.
require_relative "probe"

def collect(expected)
  locations = caller_locations.map { |each| [each.label, each.path, each.lineno.to_s] }
  GC.start
  puts "stack #{GC.count} #{[expected, *locations.flatten].map { |text| text.unpack1("H*") }.join(" ")}"
end

module Shop
  module Audit
    def note = collect("Shop::Audit#note")
    def self.open = collect("Shop::Audit.open")
  end

  class Orders
    include Audit
    collect("<class:Orders>")
    define_method(:defined) { collect("block in <class:Orders>") }

    def nested = [1].each_slice(1) { [2].each_slice(1) { collect("block (2 levels) in Shop::Orders#nested") } }
    def matching = "a" =~ /a/ && [1].each_slice(1) { collect("block in Shop::Orders#matching") }
    def original = collect("Shop::Orders#original")
    alias other original
    def evaluating = eval('collect("Shop::Orders#evaluating")', binding, "evaluated.rb", 7)

    def rescuing
      raise "trouble"
    rescue RuntimeError
      collect("Shop::Orders#rescuing")
    end
  end
end

def top_level = collect("Object#top_level")

collect("<main>")
top_level
Shop::Audit.open
%i[note defined nested matching other evaluating rescuing].each { |name| Shop::Orders.new.send(name) }
Thread.new { collect("block in <main>") }.join
Fiber.new { collect("block in <main>") }.resume

object = Object.new
def object.single = collect("single")
object.single

anonymous = Class.new { def run(expected) = collect(expected) }
anonymous.new.run("run")
Named = anonymous
anonymous.new.run("Named#run")
Module.new.const_set(:Inner, Class.new { def inner = collect("inner") }).new.inner

# Code that is freed, or moved, leaves its addresses to other code.
12.times do |index|
  eval("class Passing#{index}; def step#{index} = collect('Passing#{index}#step#{index}'); end")
  Object.send(:remove_const, "Passing#{index}").new.send("step#{index}")
  GC.compact if index % 4 == 0
end

eval("class Größe; def 注文 = collect('Größe#注文'); end; Größe.new.注文", binding, "'\"; DROP TABLE stacks;\e[2J\n\xff.rb")
