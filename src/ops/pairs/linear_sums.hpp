#pragma once

#include <optional>
#include <span>

#include "mercer/sparse.hpp"
#include "ops/pairs/point_set.hpp"

// Under a linear kernel, Σ_i weights(i, r) x_i·t = w_r·t with the weight vector w_r = Σ_i weights(i, r) x_i, so a sum
// visits no pairs. The weight vectors are the columns of a float64 matrix.

namespace mercer {

/// c, if the kernel is c x·y.
std::optional<double> linear_multiple(const Kernel& kernel);

/// The weight vectors times `multiple`, on the device. The points and weights may be on the host. With an origin, both
/// are checked for NaN and infinity.
Matrix weight_vectors(const Backend& backend, double multiple, MatrixView points, MatrixView weights,
                      const std::optional<Origin>& origin = {});
/// The same on the host, for the listed rows.
Matrix weight_vectors(double multiple, const SparseView& x, std::span<const Index> rows, MatrixView weights);

/// out = points × vectors, in float64. The vectors are on the device, and the rest there or on the host.
void write_products(const Backend& backend, MatrixView points, const Origin& origin, MatrixView vectors,
                    MutableMatrixView out);
/// The same on the host. Features beyond the vectors' count as 0 in them.
Matrix products_of(const SparseView& x, const Origin& origin, MatrixView vectors);
/// out += points × vectors, in the type of the points. All are on the device, and the points are contiguous.
void add_products(const Backend& backend, MatrixView points, MatrixView vectors, MutableMatrixView out);

}  // namespace mercer
