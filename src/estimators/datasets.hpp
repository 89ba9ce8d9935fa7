#pragma once

#include <span>
#include <string>
#include <vector>

#include "mercer/estimator.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer::estimators {

/// A data set that may own its rows.
struct OwnedDataset {
    explicit OwnedDataset(Dataset borrowed) : data(std::move(borrowed)) {}

    void adopt(RowBundle new_rows);

    Dataset data;
    RowBundle rows;
};

/// As a trainer takes it: see `Fit::data`. Throws `InvalidArgument` if it has what the kind does not take.
OwnedDataset prepare(const Context& context, const KindInfo& kind, const Dataset& data);

/// The targets, weights and queries of all the ranks, and if asked their rows.
OwnedDataset pool(const Context& context, const Dataset& data, bool with_rows);

/// A host copy of some rows.
RowBundle copy_rows(const Context& context, const Samples& x, std::span<const Index> rows);

/// The targets, weights and queries of some rows. It keeps the whole of x.
Dataset targets_at(const Dataset& data, std::span<const Index> rows);

std::string name_of(const Dataset& data, Label label);

/// The one of `classes` that a user means by `typed`, so that "+1" and "1.0" find class 1.
std::optional<Label> find_class(const Dataset& data, std::span<const Label> classes, std::string_view typed);

/// "the labels are 'a', 'b'; did you mean 'b'?", for a name that `find_class` does not find.
std::string known_classes(const Dataset& data, std::span<const Label> classes, std::string_view typed);

/// The first few distinct ones, in quotes.
std::string some_labels(const Dataset& data, std::span<const Label> labels);

}  // namespace mercer::estimators
