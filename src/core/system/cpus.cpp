#include "core/system/cpus.hpp"

#include <dlfcn.h>
#include <link.h>
#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "core/system/cgroup.hpp"
#include "mercer/context.hpp"

namespace mercer {
namespace {

/// A later difference from this comes from `omp_set_num_threads`, as threadpoolctl calls it.
const int threads_at_load = omp_get_max_threads();

/// Wheels bring their own copies of the runtime, so a process may hold several.
std::vector<std::string> openmp_runtimes() {
    std::vector<std::string> files;
    const auto collect = [](dl_phdr_info* library, std::size_t /*size*/, void* list) {
        const std::string name = std::filesystem::path(library->dlpi_name).filename();
        if (name.starts_with("libgomp") || name.starts_with("libomp") || name.starts_with("libiomp"))
            static_cast<std::vector<std::string>*>(list)->emplace_back(library->dlpi_name);
        return 0;
    };
    dl_iterate_phdr(collect, &files);
    return files;
}

/// Under OMP_PROC_BIND, the first runtime to load pins the main thread to one place. Only its list of places still
/// tells what the process was given.
cpu_set_t openmp_places() {
    cpu_set_t cpus{};
    if (std::ranges::none_of(std::array{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY"}, std::getenv)) return cpus;
    for (const std::string& file : openmp_runtimes()) {
        void* runtime = dlopen(file.c_str(), RTLD_LAZY | RTLD_NOLOAD);
        if (runtime == nullptr) continue;
        auto* count = reinterpret_cast<int (*)()>(dlsym(runtime, "omp_get_num_places"));
        auto* size = reinterpret_cast<int (*)(int)>(dlsym(runtime, "omp_get_place_num_procs"));
        auto* list = reinterpret_cast<void (*)(int, int*)>(dlsym(runtime, "omp_get_place_proc_ids"));
        for (int place = 0; count != nullptr && size != nullptr && list != nullptr && place < count(); ++place) {
            std::vector<int> members(size(place));
            list(place, members.data());
            for (const int cpu : members) CPU_SET(cpu, &cpus);
        }
        dlclose(runtime);
    }
    return cpus;
}

int within_quota(long cpus) {
    const auto count = static_cast<double>(std::max(cpus, 1L));
    return static_cast<int>(std::min(count, std::ceil(process_cgroup().cpu_quota().value_or(count))));
}

}  // namespace

cpu_set_t allowed_cpus() {
    static const cpu_set_t places = openmp_places();
    cpu_set_t cpus{};
    if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) {  // The machine has more CPUs than a set holds.
        for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) CPU_SET(cpu, &cpus);
    }
    CPU_OR(&cpus, &cpus, &places);
    return cpus;
}

int usable_cpu_count() {
    const cpu_set_t cpus = allowed_cpus();
    return within_quota(CPU_COUNT(&cpus));
}

int default_thread_count(int ranks) {
    const int asked = omp_get_max_threads();
    if (asked != threads_at_load || std::getenv("OMP_NUM_THREADS") != nullptr) return asked;
    if (ranks == 1) return usable_cpu_count();
    return std::clamp(within_quota(sysconf(_SC_NPROCESSORS_ONLN)) / ranks, 1, usable_cpu_count());
}

}  // namespace mercer
