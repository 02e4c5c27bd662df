# Leaks of different sizes, each held in another way. Nothing else holds them.
require_relative "probe"

%w[Constant Global ClassVariable Closure ThreadLocal ThreadVariable Fiber Generic Local Main Removed
   Queued].each { |way| Object.const_set("#{way}Leak", Class.new) }

def leak(type, count)
  Array.new(count) { type.new }
end

module Shop
  CACHE = {}
  TAG = +"tag"

  def self.fill
    CACHE["secret key"] = leak(ConstantLeak, 20_000)
    TAG.instance_variable_set(:@attached, leak(GenericLeak, 13_000))
  end

  class Till
    @@receipts = { open: leak(ClassVariableLeak, 18_000) }

    def watch
      seen = leak(ClosureLeak, 17_000)
      -> { seen.size }
    end

    def export
      rows = leak(FiberLeak, 14_000)
      Fiber.yield
      rows
    end

    def serve(started)
      Thread.current[:session] = leak(ThreadLocalLeak, 16_000)
      Thread.current.thread_variable_set(:pool, leak(ThreadVariableLeak, 15_000))
      batch = leak(LocalLeak, 12_000)
      started << true
      sleep
      batch
    end
  end
end

# A module that has lost its constant keeps its name, but its constants are no roots.
def remove_module
  Object.const_set(:Old, Module.new).const_set(:ROWS, leak(RemovedLeak, 500))
  Object.send(:remove_const, :Old)
  nil
end

Shop.fill
$audit = { 7 => leak(GlobalLeak, 19_000) }
$handlers = [Shop::Till.new.watch]
$exports = [Fiber.new { Shop::Till.new.export }.tap(&:resume)]
$jobs = Queue.new << leak(QueuedLeak, 10_000)
@scratch = leak(MainLeak, 11_000)
started = Queue.new
$server = Thread.new { Shop::Till.new.serve(started) }
started.pop
Thread.pass until $server.stop?
GC.disable
Thread.new { remove_module }.join
Probe.fact "server", "thread", $server.native_thread_id
Probe.ready
