#pragma once

#include "mercer/estimator.hpp"
#include "plot/plot.hpp"

// A table's features on a plot, as the file has them.

namespace mercer::cli {

/// One feature of some encoded rows, without its scaling.
Plot::Values raw_feature(const Encoding& encoding, MatrixView rows, Index feature);

/// With the feature's name, and dates or times if its column holds them.
Axis axis_of(const Table& table, Index feature);

/// `count` evenly spaced values, with both ends.
Plot::Values evenly_spaced(double low, double high, Index count);

/// A row for each combination of the features' values. The first feature runs fastest.
Matrix grid_of(std::span<const Plot::Values> values);

/// The places of a grid of encoded rows along one of its features, without their scaling.
Plot::Values raw_places(const Encoding& encoding, std::span<const Plot::Values> values, Index feature);

}  // namespace mercer::cli
