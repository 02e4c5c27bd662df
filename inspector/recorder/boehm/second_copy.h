/* A process may have one libgc in its executable and another as a shared library. The recorder
 * follows only one of them, so it warns when the other may be collecting too. */
#pragma once

/* After libgc_find. */
void second_copy_watch(void);

/* With each new ring. */
void second_copy_begin(void);
