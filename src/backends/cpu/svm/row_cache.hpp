#pragma once

#include <memory>
#include <span>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::cpu {

/// An LRU cache of rows of equal length, found by a key in 0, ..., keys - 1.
class RowCache {
public:
    RowCache(Index keys, Index capacity, Index row_bytes);

    /// Gives each of `keys`, at most `capacity` distinct ones, a place.
    /// Returns the positions in `keys` of the rows that the caller must fill.
    std::vector<Index> reserve(std::span<const Index> keys);

    /// The place of a row named in the last `reserve`.
    void* find(Index key) const { return static_cast<char*>(memory_.get()) + slot_of_[key] * row_bytes_; }
    /// Whether half its room has been cleared for newer rows. The first rows to go are rarely needed again.
    bool is_crowded() const { return 2 * evictions_ > capacity_; }

private:
    static constexpr Index absent = -1;

    struct Slot {
        Index key = 0;
        Index last_use = 0;
    };

    std::vector<Index> free_slots(Index count);

    Index capacity_;
    Index row_bytes_;
    Index evictions_ = 0;
    std::shared_ptr<void> memory_;
    std::vector<Slot> slots_;
    std::vector<Index> slot_of_;
    Index clock_ = 0;
};

}  // namespace mercer::cpu
