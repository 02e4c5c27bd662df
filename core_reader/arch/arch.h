/* What gcwhy must know about a processor. Each subfolder fills in one struct arch, and no other
 * code of the reader names a register or an opcode. The reader picks the architecture of the
 * inspected program at run time. The recorder includes this header, so it uses no library. */
#pragma once

#include "core_reader/arch/instruction.h"

#include <stddef.h>

#define SUPPORTED_ARCHITECTURES "x86-64 or arm64"

enum {
    MAX_REGISTERS = 32,
    MAX_KERNEL_REGISTERS = 40,
    ARGUMENT_REGISTERS = 2,
    /* All mappings are multiples of this size. target_page_size gives the real page size. */
    SMALLEST_PAGE = 4096,
};

/* The registers of a stopped thread. */
struct registers {
    uint64_t pc, sp, thread_pointer;
    uint64_t arguments[ARGUMENT_REGISTERS]; /* valid at the entry of a function or a system call */
    uint64_t result;                        /* valid just after either has returned */
    int64_t system_call;                    /* the call that the thread is in, or -1 */
    uint64_t by_number[MAX_REGISTERS];      /* the general registers, by DWARF number */
    bool has_tagged_addresses;              /* the thread may have tags in its pointers to data */
};

struct machine_code {
    const uint8_t *bytes;
    size_t size;
};

struct memory_reader {
    bool (*read)(void *context, uint64_t at, void *bytes, size_t size);
    void *context;
};

/* What the instructions so far have put into the registers. */
enum known_kind { KNOWN_NOTHING, KNOWN_CONSTANT, KNOWN_ADDRESS, KNOWN_SOURCE /* of a load */ };
struct known_registers {
    uint8_t kinds[MAX_REGISTERS];
    uint64_t values[MAX_REGISTERS];
};

/* The state of decoding a function in order, with arch_decode_next. The caller sets `arch`, may set
 * the two members after it, and leaves the rest zero. */
enum { MAX_OPEN_BRANCHES = 16 };
struct code_walk {
    const struct arch *arch;
    uint64_t (*address_in_got)(void *context, uint64_t entry); /* 0 unless it is such an entry */
    void *context;
    struct known_registers now;
    bool has_left; /* the last instruction does not lead to the next */
    struct {
        uint64_t to;
        struct known_registers registers;
    } branches[MAX_OPEN_BRANCHES];
};

/* Registers are given by their DWARF numbers. */
struct arch {
    uint16_t elf_machine;
    uint32_t jump_slot_relocation, global_data_relocation;

    int register_count; /* of general registers, which are numbered from 0 */
    int stack_pointer, frame_pointer, return_address;
    int arguments[ARGUMENT_REGISTERS];
    uint32_t callee_saved;  /* a bit for each register, without the stack pointer */
    size_t red_zone;        /* bytes below the stack pointer that a leaf function may use */
    bool has_link_register; /* a call leaves its return address there, and not on the stack */

    uint64_t code_address_mask; /* the other bits of a return address may hold a signature */

    /* If not 0, thread-local variables start this far above the thread pointer, and the C library's
     * descriptor of the thread ends at that pointer. Otherwise the two change places. */
    size_t thread_locals_above;
    size_t pthread_keys; /* the offset of `specific` in glibc's descriptor */

    /* The runtimes' layouts are for x86-64. These types of glibc are this much larger here. */
    struct {
        unsigned mutex, jump_buffer;
    } growth;

    /* Where OCaml's compiled code, and GCC's build of its interpreter, keep their state. */
    struct {
        int result, young_ptr, domain_state, interpreter_sp, interpreter_pc;
        int trap_pointer;         /* -1 where that is in the domain's state at all times */
        bool saves_frame_pointer; /* in every call from OCaml 5 to C, whatever the build */
    } ocaml;

    /* Where Crystal's code has a call's result, and the registers of a suspended fiber. If there
     * are none, gcwhy reads neither Crystal's fibers nor its classes. */
    struct {
        int result;
        uint8_t saved[MAX_REGISTERS]; /* from the fiber's stack pointer upwards */
        size_t saved_count;
    } crystal;

    /* The kernel's layout of the registers, as NT_PRSTATUS and ptrace have it. */
    size_t kernel_register_count;
    uint32_t further_notes[2]; /* a word of each is appended to the registers; or 0 */
    void (*convert_registers)(const uint64_t *kernel, struct registers *registers);

    /* NULL if the kernel's registers tell the system call. Takes 4 bytes on each side of the pc. */
    int64_t (*find_system_call)(const struct registers *registers, const uint32_t around_pc[2]);

    /* glibc scrambles the stack pointer in a jmp_buf with a secret. */
    struct {
        int sp_offset, secret_offset; /* from the buffer, and from the thread pointer */
        const char *secret_symbol;    /* if the secret is in a variable instead */
        unsigned rotation;
        unsigned registers_size; /* the general registers come first in the buffer */
    } jump_buffer;

    struct machine_code signal_return; /* the C library's code that a signal handler returns to */
    size_t signal_registers; /* if not 0, that code has no unwind rule, and the registers are this
                                far above its sp */
    uint8_t call_sizes[2];   /* of call instructions that encode an address, longest first */
    uint8_t stub_size;       /* the first jump of a PLT stub ends within this many bytes */
    const char *shadow_stack_status; /* in /proc/PID/status if a shadow stack is on; or NULL */

    /* Decodes the instruction at `code`, whose address in the program is `at`. Returns false if the
     * instruction is unknown or does not fit in `size` bytes. */
    bool (*decode)(const uint8_t *code, size_t size, uint64_t at, struct instruction *instruction);

    /* Completes a decoded instruction from those before it. NULL if each one names its address. */
    void (*follow)(struct code_walk *walk, const uint8_t *code, struct instruction *instruction);

    /* Scans code, without decoding, for a possible reference to `target`. Gives `size` if none. */
    size_t (*find_reference)(const uint8_t *code, size_t size, uint64_t at, uint64_t target);

    /* Turns the registers of a frame into those of its caller, without an unwinding table.
     * `function` is the start of the frame's function, or 0 if that is unknown. May be NULL. */
    bool (*find_caller)(const struct memory_reader *memory, uint64_t function,
                        struct registers *registers);
};

extern const struct arch x86_64_arch, aarch64_arch;

/* The architecture that gcwhy itself runs on, and therefore that of every live process. */
#ifdef __x86_64__
#define HOST_ARCH (&x86_64_arch)
#elif defined(__aarch64__)
#define HOST_ARCH (&aarch64_arch)
#endif

/* NULL for an architecture that gcwhy does not support. */
const struct arch *arch_of_elf(unsigned char elf_class, uint16_t elf_machine);

/* Like arch->decode, for the instructions of a function in their order. Where the processor builds
 * an address or a constant in several instructions, the last of them gets the whole value. */
bool arch_decode_next(struct code_walk *walk, const uint8_t *code, size_t size, uint64_t at,
                      struct instruction *instruction);

/* Whether the code at `pc` is that to which a signal handler returns. */
bool arch_is_signal_return(const struct arch *arch, const struct memory_reader *memory,
                           uint64_t pc);

enum variable_choice {
    FIRST_LOADED_VARIABLE,
    LOWEST_VARIABLE, /* the start of a struct that the function copies */
};
enum { PROLOGUE_SIZE = 96 };

/* The address of a variable that a function uses before its first call or return; or 0. */
uint64_t arch_find_variable(const struct arch *arch, const uint8_t prologue[PROLOGUE_SIZE],
                            uint64_t function, enum variable_choice choice);
