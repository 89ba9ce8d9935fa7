#pragma once

#include <cstdint>
#include <vector>

#include "mercer/matrix.hpp"

namespace mercer {

/// A point's function φ is a product of one for each feature, of level l ≥ 1 and odd index i < 2^l.
enum class GridBasis : std::uint8_t {
    hat,       ///< max(0, 1 - |2^l x - i|), which is 0 at the edges.
    modified,  ///< 1 at level 1. Above it the outermost hats go on rising, to 2 at the edge.
    boundary,  ///< Hats, and at level 0 the functions 1 - x (index 0) and x (index 1).
};

/// Point p has the level levels[p × features + k] and the index indices[p × features + k] along feature k, where it
/// lies at index / 2^level. No level is above 24, and no Σ(l - 1) above 30.
struct SparseGrid {
    GridBasis basis = GridBasis::modified;
    Index features = 1;
    std::vector<std::int32_t> levels;
    std::vector<std::int32_t> indices;

    Index size() const { return static_cast<Index>(levels.size()) / features; }
};

}  // namespace mercer
