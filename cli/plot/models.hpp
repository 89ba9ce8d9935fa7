#pragma once

#include <string>

#include "mercer/estimator.hpp"

namespace mercer::cli {

/// Draws a model beside its training rows, as SVG text.
using Plotter = std::string (*)(const Context& context, const Estimator& estimator, const Table& training);

/// Null for a kind that has no picture.
Plotter plotter_of(const KindInfo& kind);

}  // namespace mercer::cli
