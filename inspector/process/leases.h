/* gcwhy's side of the lease that lets an attached recorder sample allocations (recorder/lease.h). A
 * thread renews the leases, since the drain may be busy with a snapshot for longer than one lasts.
 */
#pragma once

#include "core_reader/target/target.h"

struct leases;

struct leases *leases_create(void);

/* Grants a lease to a process that has a recorder, and renews it until the process ends or execs.
 */
struct error *leases_grant(struct leases *leases, struct target *target);

/* Ends all leases at once. */
void leases_destroy(struct leases *leases);
DEFINE_CLEANUP(leases)
