"""Which allocator serves malloc, and jemalloc's totals against its own mallctl."""

import json
import random
import re
import struct
from pathlib import Path

import pytest

from support.cores import PAGE, PT_LOAD, WORD, Core, run_capped
from support.gcwhy import report, total
from support.processes import Process, run
from support.services import JEMALLOC

BASE_BLOCK = 2 << 20  # the alignment of jemalloc's metadata


def start(libgc, *arguments, env=JEMALLOC):
    return Process(libgc.program("jemalloc_user.c"), *arguments, env=env)


def malloc_of(*source):
    return report("heap", *source)["malloc"]


def assert_totals(malloc, facts):
    cached = facts["cached"]
    assert re.fullmatch(r"jemalloc 5\.3\.\d", malloc["allocator"]) and malloc["is_read"]
    assert malloc["used_size"] == pytest.approx(facts["flushed"]["allocated"], rel=0.001)
    assert malloc["retained_size"] == cached["retained"]
    # mallctl leaves out the page that pads each large block.
    free = cached["active"] + cached["unpurged"] - facts["flushed"]["allocated"]
    assert malloc["free_size"] == pytest.approx(free, rel=0.05)
    for name in "used_size", "free_size":
        assert total(malloc["arenas"], name) == malloc[name]


@pytest.mark.parametrize("threads, options", [
    (1, ""), (16, ""), (4, "tcache:false,cache_oblivious:false,dirty_decay_ms:0"),
    (4, "tcache_max:1048576,narenas:1"), (4, "prof:true,lg_prof_sample:20")])
def test_totals_agree_with_mallctl(debian_libgc, threads, options):
    with start(debian_libgc, threads, env={**JEMALLOC, "MALLOC_CONF": options}) as process:
        live = malloc_of("-p", process.pid)
        process.advance()
        assert_totals(live, process.facts)
        flushed = {"cached": process.facts["flushed"], "flushed": process.facts["flushed"]}
        assert_totals(malloc_of(process.core()), flushed)


def test_ruby(debian_ruby):
    script = """
        require "fiddle"
        mallctl = Fiddle::Function.new(Fiddle::Handle::DEFAULT["mallctl"],
                                       [Fiddle::TYPE_VOIDP] * 4 + [Fiddle::TYPE_SIZE_T],
                                       Fiddle::TYPE_INT)
        $kept = Array.new(40_000) { "x" * (_1 % 3000) }.select { _1.size.odd? }
        GC.start
        GC.disable
        mallctl.call("epoch", nil, nil, [1].pack("Q"), 8)
        %w[allocated retained].each do |name|
          mallctl.call("stats.#{name}", value = [0].pack("Q"), [8].pack("Q"), nil, 0)
          Probe.fact("stats", name, value.unpack1("Q"))
        end
        Probe.ready"""
    with Process(*debian_ruby.evaluate(script, ["--disable-gems"]), env=JEMALLOC) as process:
        malloc = malloc_of("-p", process.pid)
    assert malloc["used_size"] == pytest.approx(process.facts["stats"]["allocated"], rel=0.05)
    assert malloc["retained_size"] == pytest.approx(process.facts["stats"]["retained"], rel=0.05)


def test_a_busy_process_gives_no_warning(debian_libgc):
    purging = {**JEMALLOC, "MALLOC_CONF": "dirty_decay_ms:0"}
    with start(debian_libgc, 2, "busy", env=purging) as busy:
        for _ in range(10):
            assert malloc_of("-p", busy.pid)["used_size"] > 9 << 20


def descriptors_in(core):
    """The file offset and size of each edata_t that describes a slab or a large block."""
    for segment in (each for each in core.segments if each.type == PT_LOAD):
        first = -segment.address % BASE_BLOCK
        for block in range(segment.offset + first, segment.offset + segment.file_size, BASE_BLOCK):
            if core.unpack("Q", block)[0] not in (BASE_BLOCK, 2 * BASE_BLOCK):
                continue
            content = core.bytes[block:block + BASE_BLOCK]
            for i, (bits, address, size) in enumerate(struct.iter_unpack("QQQ104x", content)):
                is_active = bits >> 13 & 1 and not bits >> 17 & 7 and bits >> 20 & 255 < 232
                if is_active and address >> 40 and PAGE <= size < 1 << 30:
                    yield block + 128 * i, size


def test_damage_is_reported(debian_libgc):
    with start(debian_libgc, 1) as process:
        core = Core(process.core())
    whole = malloc_of(core.path)["used_size"]
    descriptors = dict(descriptors_in(core))
    largest = max(descriptors, key=descriptors.get)
    choose = random.Random(1)
    # The flags, address and size of the largest block, and the bitmaps of all slabs.
    for places in ([largest], [largest + WORD], [largest + 2 * WORD],
                   [each + 8 * WORD for each in descriptors]):
        saved = [core.unpack("Q", place)[0] for place in places]
        for place in places:
            core.pack("Q", place, choose.getrandbits(64))
        answer = json.loads(run_capped("heap", "--json", core.path).stdout)
        assert "jemalloc" in str(answer["warnings"])
        assert not answer["malloc"]["is_read"] or answer["malloc"]["used_size"] < whole
        for place, word in zip(places, saved):
            core.pack("Q", place, word)


OWN_MALLOC = """
    #include <string.h>
    static _Alignas(16) char room[1 << 28];
    static size_t used;
    void *malloc(size_t size) { return room + __sync_fetch_and_add(&used, (size + 16) & -16); }
    void *calloc(size_t count, size_t size) { return malloc(count * size); }
    void *realloc(void *old, size_t n) { return old ? memmove(malloc(n), old, n) : malloc(n); }
    void free(void *block) {}
"""


@pytest.mark.parametrize("extra, name", [
    ("", "libown.so"), ("int mi_malloc;", "mimalloc"),
    ('const char *texts[] = {"<jemalloc>: ", "4.5.0-0-g04380e79"};', "jemalloc 4.5.0")],
    ids=["unknown", "mimalloc", "old-jemalloc"])
def test_an_allocator_that_cannot_be_read_is_named(debian_libgc, extra, name):
    Path("own.c").write_text(OWN_MALLOC + extra)
    run("cc", "-shared", "-fPIC", "own.c", "-o", "libown.so")
    # jemalloc is loaded too, but does not serve malloc.
    with start(debian_libgc, 1, env={"LD_PRELOAD": "./libown.so libjemalloc.so.2"}) as process:
        malloc = malloc_of("-p", process.pid)
    assert (malloc["allocator"], malloc["is_read"]) == (name, False)


@pytest.mark.parametrize("flags, name", [
    (["-no-pie", "-fno-pie"], "glibc"),
    (["-no-pie", "-fno-pie", "-l:libjemalloc.so.2"], "jemalloc"),
    pytest.param(["-fsanitize=address"], "AddressSanitizer", marks=pytest.mark.slow)])
def test_a_linked_allocator_is_found(debian_libgc, flags, name):
    # Taking the address of malloc makes its PLT stub the function's address in all libraries.
    Path("main.c").write_text("""
        #include <stdio.h>
        #include <stdlib.h>
        #include <unistd.h>
        void GC_init(void), *(*volatile allocate)(size_t);
        int main(void) {
            GC_init(); allocate = malloc; allocate(1);
            printf("ready %d\\n", getpid()); fflush(stdout); getchar();
        }""")
    run("cc", "main.c", *flags, "-lgc", "-o", "main")
    with Process("./main") as process:
        assert malloc_of("-p", process.pid)["allocator"].startswith(name)
