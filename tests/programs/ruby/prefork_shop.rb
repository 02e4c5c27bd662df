# A server that collects in two phases, and then outlives its eleven workers.
module Warehouse
  class InventoryImporterWithALongName
    def parse
      12.times { Array.new(1) { GC.start(full_mark: false) } }
    end
  end

  class Report
    def render
      rows = Array.new(150_000) { |n| "row #{n}" }
      4.times { GC.start }
      rows
    end
  end

  def self.serve(requests)
    requests.times { GC.start }
  end
end

Warehouse::InventoryImporterWithALongName.new.parse
sleep 0.2
Warehouse::Report.new.render
GC.start
(1..11).each { |n| Process.wait(fork { Warehouse.serve(n % 3 + 1) }) }
sleep 0.3
