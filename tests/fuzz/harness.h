/* What the fuzzers share. test_fuzzers.py gives them their first inputs. */
#pragma once

#include "core_reader/base/error.h"

#include <stdint.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Puts the bytes into the one file that the fuzzer has, and returns its path. */
const char *input_file(const uint8_t *bytes, size_t size);

/* For what must work on the undamaged input. */
void require(struct error *error);
