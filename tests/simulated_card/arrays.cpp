// What Python needs of the GPU.

#include <cstring>
#include <thread>

#include "simulated_card/memory.hpp"

namespace mercer::simulated {

extern "C" {

std::shared_ptr<void>* simulated_allocate(Index bytes) { return new std::shared_ptr(allocate(bytes, false)); }
void simulated_free(std::shared_ptr<void>* memory) { delete memory; }
void* simulated_address(const std::shared_ptr<void>* memory) { return memory->get(); }
Index simulated_ration(Index allocations) { return ration(allocations); }
Index simulated_bytes_in_use() { return bytes_in_use(); }

/// On a thread of its own, as another library's stream would not wait for the caller's.
void simulated_copy(void* to, const void* from, Index bytes) {
    if (bytes == 0) return;
    const std::jthread stream([=] {
        const OnGpu gpu;
        queue_use(is_on_gpu(to) ? to : from, bytes, is_on_gpu(to));
        std::memcpy(to, from, bytes);
        wait();
    });
}
}

}  // namespace mercer::simulated
