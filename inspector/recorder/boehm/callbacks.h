/* libgc has room for one callback of each kind. The recorder takes those, and calls the host's from
 * its own, whenever the host sets them. */
#pragma once

void callbacks_install(void);
