#include "backends/cpu/svm/row_cache.hpp"

#include <algorithm>
#include <numeric>

#include "core/system/host_memory.hpp"

namespace mercer::cpu {

RowCache::RowCache(Index keys, Index capacity, Index row_bytes)
    : capacity_(capacity),
      row_bytes_(row_bytes),
      memory_(allocate_host(capacity * row_bytes)),
      slot_of_(keys, absent) {}

std::vector<Index> RowCache::reserve(std::span<const Index> keys) {
    constexpr Index waiting = -2;
    ++clock_;
    std::vector<Index> missing;
    for (Index i = 0; i < std::ssize(keys); ++i) {
        Index& slot = slot_of_[keys[i]];
        if (slot == absent) {
            slot = waiting;
            missing.push_back(i);
        } else if (slot != waiting) {
            slots_[slot].last_use = clock_;
        }
    }
    const std::vector<Index> places = free_slots(std::ssize(missing));
    for (std::size_t i = 0; i < missing.size(); ++i) {
        slots_[places[i]] = {keys[missing[i]], clock_};
        slot_of_[keys[missing[i]]] = places[i];
    }
    return missing;
}

std::vector<Index> RowCache::free_slots(Index count) {
    const Index used = std::ssize(slots_);
    const Index evicted = std::max<Index>(used + count - capacity_, 0);
    std::vector<Index> places(evicted > 0 ? used : 0);
    std::iota(places.begin(), places.end(), 0);
    std::ranges::nth_element(places, places.begin() + evicted, {}, [&](Index slot) { return slots_[slot].last_use; });
    places.resize(evicted);
    evictions_ += evicted;
    for (const Index slot : places) slot_of_[slots_[slot].key] = absent;

    slots_.resize(used + count - evicted);
    for (Index slot = used; slot < std::ssize(slots_); ++slot) places.push_back(slot);
    return places;
}

}  // namespace mercer::cpu
