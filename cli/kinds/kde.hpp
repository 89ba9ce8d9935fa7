#pragma once

#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "kinds/kind.hpp"

namespace mercer::cli {

/// A number if there is one, and else a list.
Json one_or_all(const std::vector<double>& values);

/// Names the first feature that has no spread.
void refuse_constant_features(const Table& table, const Communicator& ranks = {});

/// A curve for one feature, and else a map of the first two.
std::string plot_density(const Context& context, const io::StoredModel& stored, const Table& training);

}  // namespace mercer::cli
