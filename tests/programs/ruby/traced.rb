# Traces its allocations, and writes what Ruby says of some objects to truth.tsv.
require_relative "probe"
require "objspace"

def address_of(object) = Integer(ObjectSpace.dump(object)[/0x\h+/])

$early = +"made before tracing started"
ObjectSpace.trace_object_allocations_start

class Report
  def row(n) = "row #{n}" * 100
  def cells(n) = [n, n, n, n, n, n] * 100
  def index(n) = (0..20).to_h { |key| [key, n] }
end

report = Report.new
$kept = Array.new(300) { |n| [report.row(n), report.cells(n), report.index(n)] }.flatten(1)
$kept << report
Thread.new { 1000.times { |n| "garbage #{n}" } }.join
4.times { GC.start }
File.open("truth.tsv", "w") do |file|
  $kept.each do |each|
    file.puts [address_of(each), ObjectSpace.allocation_sourcefile(each),
               ObjectSpace.allocation_sourceline(each), ObjectSpace.memsize_of(each)].join("\t")
  end
end
Probe.fact("early", "address", address_of($early))
Probe.ready
ObjectSpace.trace_object_allocations_stop
Probe.ready
