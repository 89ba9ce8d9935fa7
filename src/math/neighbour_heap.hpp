#pragma once

#include <bit>
#include <cstdint>

#include "core/numeric.hpp"
#include "math/portable.hpp"

namespace mercer {

/// A source and its squared distance from a target. The default is no source, which comes after every real one.
struct Neighbour {
    double square = infinity;
    Index index = INT64_MAX;

    MERCER_PORTABLE bool exists() const { return index != INT64_MAX; }
    MERCER_PORTABLE bool precedes(const Neighbour& other) const {
        return square < other.square || (square == other.square && index < other.index);
    }
};

/// The nearest sources that one target has met, as a binary heap with the farthest on top.
struct NeighbourHeap {
    Neighbour* entries;
    Index size;

    MERCER_PORTABLE const Neighbour& farthest() const { return entries[0]; }

    MERCER_PORTABLE void replace_farthest(const Neighbour& entry) const {
        Index place = 0;
        for (Index child = 1; child < size; place = child, child = 2 * child + 1) {
            if (child + 1 < size && entries[child].precedes(entries[child + 1])) ++child;
            if (!entry.precedes(entries[child])) break;
            entries[place] = entries[child];
        }
        entries[place] = entry;
    }

    MERCER_PORTABLE Neighbour pop_farthest() {
        const Neighbour top = farthest();
        const Neighbour last = entries[--size];
        replace_farthest(last);
        return top;
    }
};

/// The place of the lowest bit that is set.
MERCER_PORTABLE int lowest_bit(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __ffs(bits) - 1;
#else
    return std::countr_zero(bits);
#endif
}

}  // namespace mercer
