#include <algorithm>

#include "core/checks.hpp"
#include "core/random.hpp"
#include "models/class_index.hpp"
#include "models/folds.hpp"

namespace mercer {
namespace {

std::vector<Fold> folds_of(std::span<const int> fold_of_row, int count) {
    std::vector<Fold> folds(count);
    for (int f = 0; f < count; ++f) {
        for (Index row = 0; row < std::ssize(fold_of_row); ++row)
            (fold_of_row[row] == f ? folds[f].test_rows : folds[f].training_rows).push_back(row);
    }
    return folds;
}

}  // namespace

void check_folds(std::span<const Fold> folds, Index rows) {
    require(!folds.empty(), "cross-validation needs at least one fold");
    for (Index f = 0; const Fold& fold : folds) {
        require(!fold.training_rows.empty() && !fold.test_rows.empty(), "fold {} needs training rows and test rows", f);
        std::vector<bool> taken(rows);
        for (const std::vector<Index>* list : {&fold.training_rows, &fold.test_rows}) {
            for (const Index row : *list) {
                require(row >= 0 && row < rows, "fold {} names the row with index {}, and there are {}", f, row, rows);
                require(list == &fold.training_rows || !taken[row],
                        "fold {} tests the row with index {}, which it also trains on or tests twice", f, row);
                taken[row] = true;
            }
        }
        ++f;
    }
}

std::vector<Fold> make_stratified_folds(std::span<const Label> labels, int count, std::optional<std::uint64_t> seed) {
    const Index rows = std::ssize(labels);
    require(count >= 2 && count <= rows,
            "cross-validation needs at least 2 folds and a row for each, not {} folds of {} rows", count, rows);
    ClassIndex index(labels);
    RandomBits bits(seed.value_or(0));
    std::vector<int> fold_of(rows);
    std::ranges::sort(index.segments, {}, [&](Range segment) { return index.rows[segment.first]; });
    for (Index before = 0; const Range segment : index.segments) {
        // Dealing all the rows in turn gives each fold its part of a class, which then takes it as one run.
        std::vector<int> dealt(segment.count);
        for (Index i = 0; i < segment.count; ++i) dealt[i] = static_cast<int>(before++ % count);
        std::ranges::sort(dealt);
        if (seed) shuffle(std::span(dealt), bits);
        for (Index i = 0; i < segment.count; ++i) fold_of[index.rows[segment.first + i]] = dealt[i];
    }
    return folds_of(fold_of, count);
}

std::vector<Fold> make_group_folds(std::span<const std::int64_t> groups, int count, std::optional<std::uint64_t> seed) {
    ClassIndex index(groups);
    require(count >= 2 && count <= index.count(),
            "cross-validation needs at least 2 folds and a query for each, not {} folds of {} queries", count,
            index.count());
    if (seed) {
        RandomBits bits(*seed);
        shuffle(std::span(index.segments), bits);
    }
    std::vector<int> fold_of(groups.size());
    std::vector<Index> sizes(count);
    for (const Range group : index.segments) {
        const auto smallest = std::ranges::min_element(sizes);
        *smallest += group.count;
        for (Index i = group.first; i < group.end(); ++i)
            fold_of[index.rows[i]] = static_cast<int>(smallest - sizes.begin());
    }
    return folds_of(fold_of, count);
}

std::vector<Fold> make_folds(Index rows, int count, std::optional<std::uint64_t> seed) {
    return make_stratified_folds(std::vector<Label>(std::max<Index>(rows, 0)), count, seed);
}

}  // namespace mercer
