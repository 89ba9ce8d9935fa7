#pragma once

#include <span>
#include <variant>
#include <vector>

#include "core/communicator.hpp"
#include "core/parcel.hpp"
#include "mercer/label.hpp"
#include "mercer/sparse.hpp"
#include "ops/device/backend.hpp"

// Rows of which each rank has some, perhaps none. They travel through host memory, and are numbered in the order of
// the ranks.

namespace mercer {

class Fingerprint;

/// Of all the ranks' rows together.
struct ShardedShape {
    Index rows = 0;
    Range local;
    DType dtype = DType::float64;  ///< float32 only if it is that on every rank that has rows.
};

/// Throws `InvalidArgument` unless every rank has the same number of columns.
ShardedShape sharded_shape(const Communicator& ranks, MatrixView local_rows, std::string_view name);
ShardedShape sharded_shape(const Communicator& ranks, Index rows, Index cols, DType dtype, std::string_view name);

/// The rows of all the ranks, on the host. `local` is on the host or on the back end's device.
Matrix all_rows(const Communicator& ranks, const Backend& backend, MatrixView local_rows, std::string_view name);
/// A weight for each of those rows, which is 1 on a rank that gives none. Empty if no rank gives any.
std::vector<double> all_weights(const Communicator& ranks, std::span<const double> weights, Index row_count);
/// The distinct labels of all the ranks, ascending.
std::vector<Label> all_classes(const Communicator& ranks, std::span<const Label> local_labels);

/// Fills in the other ranks' rows of a contiguous float64 matrix, of which each has made its `share_of`.
void complete_shares(const Communicator& ranks, const Backend& backend, MutableMatrixView whole);

/// Adds rows from the host or the back end's device to a checkpoint's fingerprint.
void add_rows(Fingerprint& fingerprint, const Backend& backend, MatrixView rows);

/// Dense rows on the host or a device, or sparse ones on the host.
using RowsView = std::variant<MatrixView, SparseView>;
/// Rows on the host.
using RowBundle = std::variant<Matrix, SparseMatrix>;

RowsView view_of(const RowBundle& rows);
RowBundle copy_rows(const Backend& backend, const RowsView& from, std::span<const Index> rows, DType dtype);
void put_rows(Parcel& parcel, const RowBundle& rows);
/// The rows that are next in each parcel, end to end. They have the form, type and width of `like`.
RowBundle take_rows(std::span<ParcelReader> parcels, const RowBundle& like);
RowBundle all_rows(const Communicator& ranks, const RowBundle& local_rows);

}  // namespace mercer
