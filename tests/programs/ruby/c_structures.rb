# Fills holders through the extension of the same name, and reports what malloc gave for each.
require_relative "probe"
require "./c_structures"

def measure(name)
  before = malloc_used
  yield.tap { Probe.fact(name, "bytes", malloc_used - before) }
end

GC.start
GC.disable
$singly = measure("singly") { new_list(false) }
$doubly = measure("doubly") { new_list(true) }
$bystanders = [new_bystander($singly), new_bystander($doubly), measure("cache") { fill_cache }]
measure("leak") { leak }
Probe.ready
$later = measure("later") { new_list(false) }
Probe.ready
