# Keeps objects whose many instance variables lie in buffers, and reports their real size.
require "objspace"
require_relative "probe"

class Wide
  class_eval "def initialize = (#{Array.new(100) { |n| "@v#{n} = " }.join}0)"
end

def keep = Array.new(20_000) { Wide.new }

$kept = keep
4.times { GC.start }
Probe.fact("keep", "bytes", $kept.sum { |each| ObjectSpace.memsize_of(each) })
