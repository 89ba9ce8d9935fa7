#pragma once

#include <sched.h>

namespace mercer {

/// The CPUs that the calling thread's job may run on.
cpu_set_t allowed_cpus();

/// What OMP_NUM_THREADS or `omp_set_num_threads` asks for. Otherwise the usable CPUs, of which each of `ranks`
/// processes on this machine takes an equal part.
int default_thread_count(int ranks = 1);

}  // namespace mercer
