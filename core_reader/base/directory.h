#pragma once

/* Removes a temporary directory with its files. It must have no subdirectories. */
void directory_remove(const char *directory);
