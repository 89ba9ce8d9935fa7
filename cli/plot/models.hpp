#pragma once

#include <optional>
#include <string>

#include "mercer/estimator.hpp"

namespace mercer::cli {

struct PlottedRows {
    Table training;
    std::optional<Table> held_out;
};

/// Draws a model beside its rows, as SVG text.
using Plotter = std::string (*)(const Context& context, const Estimator& estimator, const PlottedRows& rows);

/// Null for a kind that has no picture.
Plotter plotter_of(const KindInfo& kind);

}  // namespace mercer::cli
