/* Atomic operations. The recorder takes no lock, so its threads share data through these. */
#pragma once

#include <stdbool.h>

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define STORE(variable, value) __atomic_store_n(&(variable), value, __ATOMIC_RELEASE)
#define ADD(variable, amount) __atomic_fetch_add(&(variable), amount, __ATOMIC_RELAXED)
#define REPLACE(variable, expected, value)                                                         \
    __atomic_compare_exchange_n(&(variable), expected, value, false, __ATOMIC_ACQ_REL,             \
                                __ATOMIC_ACQUIRE)
