#include "simulated_card/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "core/checks.hpp"

namespace mercer::simulated {
namespace {

/// A thread's stream. Its work is done up to the last of its waits.
struct Queue {
    Index waits = 0;
};

struct Use {
    std::uintptr_t first;
    std::uintptr_t end;
    bool writes;

    auto operator<=>(const Use&) const = default;
    bool conflicts_with(const Use& other) const {
        return (writes || other.writes) && first < other.end && other.first < end;
    }
};

/// What one queue has done to a block since it had waited so often.
struct Pending {
    Index waits = 0;
    std::set<Use> uses;
};

struct Block {
    Use whole;
    std::map<std::shared_ptr<Queue>, Pending> pending = {};
};

struct Ledger {
    std::mutex mutex;
    std::map<std::uintptr_t, Block> blocks;
    Index bytes = 0;
    Index ration = -1;

    Block* holding(std::uintptr_t address) {
        const auto after = blocks.upper_bound(address);
        return after != blocks.begin() && address < std::prev(after)->second.whole.end ? &std::prev(after)->second
                                                                                       : nullptr;
    }
};

/// Never destroyed: memory may be given back after the program's statics.
Ledger& ledger() {
    static auto* const only = new Ledger;
    return *only;
}

const std::shared_ptr<Queue>& own_queue() {
    thread_local const auto& queue = *new std::shared_ptr(std::make_shared<Queue>());
    return queue;
}

thread_local bool on_gpu = false;
/// An address in each block that the running operator has touched.
thread_local std::vector<char*> opened;

std::uintptr_t address_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }

/// Sets the access to the block around `inside`, if there is one.
bool protect(char* inside, int access) {
    const std::scoped_lock lock(ledger().mutex);
    const Block* const block = ledger().holding(address_of(inside));
    if (block == nullptr) return false;
    const Use& whole = block->whole;
    return mprotect(inside - (address_of(inside) - whole.first), whole.end - whole.first, access) == 0;
}

/// Blocks are closed until an operator touches them. A fault comes from the touching code itself, never from within
/// the allocator or the ledger, so the handler may use both.
void handle_faults() {
    static struct sigaction earlier;
    struct sigaction action = {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t* fault, void*) {
        auto* const touched = static_cast<char*>(fault->si_addr);
        if (!protect(touched, PROT_READ | PROT_WRITE)) {
            sigaction(SIGSEGV, &earlier, nullptr);
        } else if (on_gpu) {
            opened.push_back(touched);
        } else {
            fail("the host touches the GPU's memory");
        }
    };
    sigaction(SIGSEGV, &action, &earlier);
}

void add_use(Block& block, Use use) {
    std::erase_if(block.pending, [](const auto& entry) { return entry.first->waits != entry.second.waits; });
    for (const auto& [queue, pending] : block.pending) {
        if (queue == own_queue()) continue;
        if (std::ranges::any_of(pending.uses, [&](const Use& other) { return use.conflicts_with(other); })) {
            fail("a thread uses or frees memory on which another has work that it has not waited for");
        }
    }
    block.pending.try_emplace(own_queue(), Pending{own_queue()->waits, {}}).first->second.uses.insert(use);
}

/// Follows a block's use until the last copy of the result goes.
std::shared_ptr<void> enter(std::shared_ptr<void> memory, Index bytes, bool pooled) {
    void* const first = memory.get();
    const Use whole{address_of(first), address_of(first) + bytes, true};
    {
        const std::scoped_lock lock(ledger().mutex);
        Block& block = ledger().blocks[whole.first] = {whole};
        ledger().bytes += bytes;
        if (pooled) add_use(block, whole);
    }
    return {first, [=](void*) mutable {
                const std::scoped_lock lock(ledger().mutex);
                if (pooled) add_use(ledger().blocks.at(whole.first), whole);
                ledger().blocks.erase(whole.first);
                ledger().bytes -= bytes;
                memory.reset();
            }};
}

bool grants(Index bytes) {
    const std::scoped_lock lock(ledger().mutex);
    if (ledger().ration == 0) return false;
    --ledger().ration;
    return bytes <= gpu_bytes - ledger().bytes;
}

}  // namespace

void fail(std::string_view reason) {
    fmt::print(stderr, "simulated GPU: {}\n", reason);
    std::abort();
}

std::shared_ptr<void> allocate(Index bytes, bool pooled) {
    static std::once_flag first_call;
    std::call_once(first_call, handle_faults);
    bytes = std::max<Index>(bytes, 1);
    if (!grants(bytes)) {
        throw OutOfMemory(fmt::format("the GPU ran out of memory while allocating {}", readable_size(bytes)));
    }
    void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    std::memset(memory, 0xFF, bytes);
    mprotect(memory, bytes, PROT_NONE);
    return enter({memory, [bytes](void* own) { munmap(own, bytes); }}, bytes, pooled);
}

std::shared_ptr<void> adopt(std::shared_ptr<void> memory) {
    return memory ? enter(std::move(memory), 1, true) : memory;
}

Index ration(Index allocations) {
    const std::scoped_lock lock(ledger().mutex);
    return std::exchange(ledger().ration, allocations);
}

Index bytes_in_use() {
    const std::scoped_lock lock(ledger().mutex);
    return ledger().bytes;
}

bool is_on_gpu(const void* pointer) {
    const std::scoped_lock lock(ledger().mutex);
    return ledger().holding(address_of(pointer)) != nullptr;
}

void queue_use(const void* first, Index bytes, bool writes) {
    const Use use{address_of(first), address_of(first) + bytes, writes};
    const std::scoped_lock lock(ledger().mutex);
    Block* const block = ledger().holding(use.first);
    if (block == nullptr) fail("an operator is given memory that is not the GPU's");
    if (use.end > block->whole.end) fail("a view runs past the end of its memory");
    add_use(*block, use);
}

void wait() {
    const std::scoped_lock lock(ledger().mutex);
    ++own_queue()->waits;
}

OnGpu::OnGpu() : nested_(std::exchange(on_gpu, true)) {}

OnGpu::~OnGpu() {
    on_gpu = nested_;
    if (nested_) return;
    for (char* touched : opened) protect(touched, PROT_NONE);
    opened.clear();
}

}  // namespace mercer::simulated
