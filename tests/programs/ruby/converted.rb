# asciidoctor, with the document that ARGV names still loaded after its conversion.
require_relative "heap_probe"

$document = Asciidoctor.load_file(ARGV[1])
$html = $document.convert
Probe.dump_heap(ARGV[0])
