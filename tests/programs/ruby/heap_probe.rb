# The runtime's own account of its heap, to hold a core against.
require "objspace"
require_relative "probe"

module Probe
  # Nothing is freed or moved after the dump, so the core has all that it lists.
  def self.dump_heap(path)
    ObjectSpace.count_objects # the first call makes symbols
    File.open(path, "w") do |file|
      GC.start
      GC.disable
      ObjectSpace.dump_all(output: file)
    end
    counts = ObjectSpace.count_objects
    fact "census", "objects", counts[:TOTAL] - counts[:FREE]
    ready
  end
end
