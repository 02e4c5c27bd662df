# A journal with one field that grows and one that does not. Only a closure's variable holds it.
require_relative "probe"
require "objspace"

class Journal
  def initialize
    @audit = []
    @recent = Array.new(2000) { "r" * 500 }
  end

  def write
    @audit << "a" * 1000
  end

  def report_sizes
    { audit: @audit, recent: @recent }.each do |name, list|
      Probe.fact name, "bytes", ObjectSpace.memsize_of(list) + list.sum { ObjectSpace.memsize_of(_1) }
    end
  end
end

def create_handler
  journal = Journal.new
  lambda do
    10_000.times { journal.write }
    journal.report_sizes
  end
end

$handlers = [create_handler]
2.times do
  Thread.new { $handlers.first.call }.join # leaves no pointer to the journal on this stack
  Probe.ready
end
