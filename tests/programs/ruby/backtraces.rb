# Threads that wait under frames of every kind. It prints their backtraces, and GC.stat.
require "json"
require "monitor"
require_relative "probe"

module Helpers
  def helped = yield
  def self.directly = yield
end

class Orders
  include Helpers
  define_method(:defined) { |&block| block.call }
  class_eval "def long\n#{"total = [1, 2].sum\n" * 400}sleep\nend", "generated.rb", 10
  alias renamed long

  def self.load = new.parse

  def parse
    [1].each { 1.times { helped { Helpers.directly { sleep } } } }
  end

  def rescuing
    raise "on purpose"
  rescue StandardError
    defined { sleep }
  end

  def descend(depth) = depth.zero? ? sleep : descend(depth - 1)

  def hot(round)
    [round].map { |number| number < 200 ? number : sleep }
  end
end

single = Object.new
def single.alone = sleep

bodies = [
  -> { Orders.load },
  -> { Orders.new.rescuing },
  -> { Orders.new.renamed },
  -> { Orders.new.descend(300) },
  -> { single.alone },
  -> { Class.new { def nameless = sleep }.new.nameless },
  -> { eval("\n\nsleep", binding, "evaluated.rb", 5) },
  -> { Fiber.new { Orders.new.parse }.resume },
  -> { Monitor.new.synchronize { 5.tap { loop { Queue.new.pop } } } },
  -> { (0..).each { |round| Orders.new.hot(round) } },
  -> { Orders.class_eval("class Inner; sleep; end", "inner.rb") },
]
threads = bodies.map { |body| Thread.new { body.call } }
Thread.pass until threads.all?(&:stop?)
GC.start
GC.disable
traces = threads.to_h do |thread|
  [thread.native_thread_id, thread.backtrace_locations.map { [_1.label, _1.path, _1.lineno] }]
end
File.write("backtraces.json", JSON.generate(traces))
GC.stat.each { |name, value| Probe.fact "before", name, value }
Probe.ready
GC.stat.each { |name, value| Probe.fact "after", name, value }
