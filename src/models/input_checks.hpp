#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string_view>

#include "core/checks.hpp"
#include "core/numeric.hpp"
#include "mercer/label.hpp"

// The checks that every family makes of its input and of its parts. Each throws `InvalidArgument`.

namespace mercer {

inline void require_rows_and_features(Index rows, Index features, std::string_view name = "X") {
    require(rows > 0 && features > 0, "{} has {} rows and {} features, and needs at least one of each", name, rows,
            features);
}

inline void require_target_per_row(Index rows, Index targets) {
    require(rows == targets, "X has {} rows, but y has {}", rows, targets);
}

inline void require_trained_features(Index given, Index trained) {
    require(given == trained, "X has {} features, but the model was trained on {}", given, trained);
}

inline void require_ascending_classes(std::span<const Label> classes) {
    require(std::ranges::adjacent_find(classes, std::greater_equal()) == classes.end(), "the classes must ascend");
}

inline void require_part_on_host(MatrixView part) {
    require(part.space().is_host(), "a model's arrays must be in host memory");
}

/// There must be no weight, or one for each row that is finite and not negative.
inline void check_sample_weights(std::span<const double> weights, Index rows) {
    require(weights.empty() || std::ssize(weights) == rows, "X has {} rows, but there are {} sample weights", rows,
            weights.size());
    for (Index j = 0; j < std::ssize(weights); ++j) {
        require(weights[j] >= 0 && weights[j] < infinity,
                "sample_weight must be finite and not negative, but is {} at index {}", weights[j], j);
    }
}

}  // namespace mercer
