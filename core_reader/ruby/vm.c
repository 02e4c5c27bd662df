#include "core_reader/ruby/vm.h"

enum { WORDS_PER_READ = 512 };

bool vm_read(struct vm *vm, address from, void *buffer, size_t size)
{
    struct error *error = target_read(vm->target, from, buffer, size);
    if (G_LIKELY(!error))
        return true;
    memset(buffer, 0, size);
    vm_fail(vm, error);
    return false;
}

uint64_t vm_word(struct vm *vm, address at)
{
    uint64_t word;
    vm_read(vm, at, &word, sizeof word);
    return word;
}

uint32_t vm_int(struct vm *vm, address at)
{
    uint32_t number;
    vm_read(vm, at, &number, sizeof number);
    return number;
}

uint64_t vm_peek_word(struct vm *vm, address at)
{
    return at % WORD == 0 ? target_peek_word(vm->target, at) : 0;
}

void vm_each_word(struct vm *vm, address from, uint64_t count, visitor *visit, void *context)
{
    uint64_t words[WORDS_PER_READ];
    for (uint64_t done = 0; done < count; done += WORDS_PER_READ) {
        size_t some = MIN(count - done, WORDS_PER_READ);
        if (!vm_read(vm, from + done * WORD, words, some * WORD))
            return;
        for (size_t i = 0; i < some; i++)
            visit(context, done + i, words[i]);
    }
}

uint64_t space_sum(struct vm *vm, unsigned heap_offset)
{
    const struct space_layout *layout = &vm->layout->space;
    uint64_t sum = 0;
    for (size_t i = 0; heap_offset && i < layout->heap_count; i++)
        sum += vm_word(vm, vm->space + layout->heaps + i * layout->heap_size + heap_offset);
    return sum;
}
