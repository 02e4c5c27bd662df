#include "core_reader/ruby/pages.h"

enum { ARRAY_HEADER_SIZE = 16, MAX_PAGES = 1 << 25 };

struct listing {
    struct vm *vm;
    GArray *pages;
    uint64_t slots;
    struct error *error;
};

uint64_t page_count(struct vm *vm)
{
    const struct space_layout *layout = &vm->layout->space;
    return layout->pages_have_header ? vm_word(vm, space_word(vm, layout->pages))
                                     : space_word(vm, layout->pages + WORD);
}

/* A page's memory is aligned to its size, and begins with a pointer back to its header. */
static bool is_valid_page(struct vm *vm, const struct page *page, const GArray *earlier)
{
    address size = vm->layout->space.page_size;
    address memory = page->slots.start - page->slots.start % size;
    return page->slot_size && page->slot_size % BASE_SLOT_SIZE == 0 &&
           page->slots.end <= memory + size && vm_word(vm, memory) == page->header &&
           (!earlier->len ||
            g_array_index(earlier, struct page, earlier->len - 1).slots.end <= memory);
}

static void visit_page(void *context, uint64_t index G_GNUC_UNUSED, uint64_t header)
{
    enum { AWAITS_SWEEP = 1 };
    struct listing *listing = context;
    struct vm *vm = listing->vm;
    struct {
        uint16_t slot_size, slot_count;
    } sizes;
    vm_read(vm, header, &sizes, sizeof sizes);
    address start = vm_word(vm, header + vm->layout->space.page_start);
    struct page page = {{start, start + (address)sizes.slot_size * sizes.slot_count},
                        header,
                        sizes.slot_size,
                        vm_int(vm, header + vm->layout->space.page_flags) & AWAITS_SWEEP};
    if (sizes.slot_count && !is_valid_page(vm, &page, listing->pages))
        vm_fail(vm, error_new("the page of %#" PRIx64 " is broken.", header));
    if (sizes.slot_count && !vm->failure) {
        g_array_append_val(listing->pages, page);
        listing->slots += sizes.slot_count;
    }
    error_keep_first(&listing->error, vm_take_failure(vm));
}

struct error *pages_list(struct vm *vm, GArray *pages)
{
    const struct space_layout *layout = &vm->layout->space;
    struct listing listing = {vm, pages};
    address array =
        space_word(vm, layout->pages) + (layout->pages_have_header ? ARRAY_HEADER_SIZE : 0);
    uint64_t count = page_count(vm);
    uint64_t slots = space_sum(vm, layout->heap_slots) + space_sum(vm, layout->heap_tomb_slots);
    TRY(vm_take_failure(vm));
    vm_each_word(vm, array, MIN(count, MAX_PAGES), visit_page, &listing);
    error_keep_first(&listing.error, vm_take_failure(vm));
    TRY(listing.error);
    if (listing.slots != slots)
        return error_new("it has %" PRIu64 " slots where the runtime counts %" PRIu64 ".",
                         listing.slots, slots);
    return NULL;
}

void page_read_marks(struct vm *vm, const struct page *page, struct marks *marks)
{
    const struct space_layout *layout = &vm->layout->space;
    marks->page_mask = layout->page_size - 1;
    memset(marks->bits, UINT8_MAX, sizeof marks->bits);
    if (page->awaits_sweep)
        vm_read(vm, page->header + layout->page_marks, marks->bits,
                (layout->page_size / BASE_SLOT_SIZE / 64 + 1) * WORD);
}
