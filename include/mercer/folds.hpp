#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "mercer/label.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

struct Fold {
    std::vector<Index> training_rows;
    std::vector<Index> test_rows;  ///< None of them a training row.
};

/// Deals rows into `count` folds that each test a different part and train on the rest: in runs, or shuffled by
/// `seed`.
std::vector<Fold> make_folds(Index rows, int count, std::optional<std::uint64_t> seed = {});
/// The same within each class, so that every fold has the classes in proportion. Without a seed they are those of
/// scikit-learn's StratifiedKFold.
std::vector<Fold> make_stratified_folds(std::span<const Label> labels, int count,
                                        std::optional<std::uint64_t> seed = {});

/// Folds of about equal size that keep the rows of a group together, such as those of one ranking query.
std::vector<Fold> make_group_folds(std::span<const std::int64_t> groups, int count,
                                   std::optional<std::uint64_t> seed = {});

}  // namespace mercer
