#pragma once

#include <algorithm>

#include "mercer/folds.hpp"

namespace mercer {

/// Throws `InvalidArgument` unless each fold has training rows and test rows, apart and within `rows`.
void check_folds(std::span<const Fold> folds, Index rows);

template <class T>
std::vector<T> at_test_rows(const Fold& fold, std::span<const T> values) {
    std::vector<T> chosen(fold.test_rows.size());
    std::ranges::transform(fold.test_rows, chosen.begin(), [&](Index row) { return values[row]; });
    return chosen;
}

}  // namespace mercer
