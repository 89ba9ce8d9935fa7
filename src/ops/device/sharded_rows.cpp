#include "ops/device/sharded_rows.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "core/sparse.hpp"

namespace mercer {
namespace {

/// Of a contiguous matrix on the host.
std::span<const std::byte> bytes_of(MatrixView values) {
    return {static_cast<const std::byte*>(values.data()),
            static_cast<std::size_t>(values.rows() * values.cols() * size_of(values.dtype()))};
}

Matrix joined(std::span<ParcelReader> parcels, DType dtype, Index cols) {
    std::vector<std::string_view> pieces;
    Index bytes = 0;
    for (ParcelReader& parcel : parcels) bytes += std::ssize(pieces.emplace_back(parcel.take_text()));
    Matrix values(dtype, bytes / (cols * size_of(dtype)), cols);
    auto* next = static_cast<char*>(values.mutable_view().data());
    for (const std::string_view piece : pieces) next = std::ranges::copy(piece, next).out;
    return values;
}

Matrix gathered(const Communicator& ranks, MatrixView local_rows) {
    Matrix all;
    ranks.gather_into(bytes_of(local_rows), [&](Index bytes) {
        all = Matrix(local_rows.dtype(), bytes / (std::max<Index>(local_rows.cols(), 1) * size_of(local_rows.dtype())),
                     local_rows.cols());
        return all.mutable_view().data();
    });
    return all;
}

}  // namespace

ShardedShape sharded_shape(const Communicator& ranks, MatrixView local_rows, std::string_view name) {
    return sharded_shape(ranks, local_rows.rows(), local_rows.cols(), local_rows.dtype(), name);
}

ShardedShape sharded_shape(const Communicator& ranks, Index rows, Index cols, DType dtype, std::string_view name) {
    if (ranks.is_alone()) return {rows, {0, rows}, dtype};
    ranks.require_same(fmt::format("the number of columns of {}", name), std::to_string(cols));
    const Index total = ranks.total(rows);
    const bool wide = ranks.any(dtype == DType::float64 && (rows > 0 || total == 0));
    return {total, ranks.place_of(rows), wide ? DType::float64 : DType::float32};
}

Matrix all_rows(const Communicator& ranks, const Backend& backend, MatrixView local_rows, std::string_view name) {
    Matrix on_host(sharded_shape(ranks, local_rows, name).dtype, local_rows.rows(), local_rows.cols());
    if (!local_rows.empty()) backend.copy(local_rows, on_host.mutable_view());
    return ranks.is_alone() ? on_host : gathered(ranks, on_host);
}

std::vector<double> all_weights(const Communicator& ranks, std::span<const double> weights, Index row_count) {
    require(weights.empty() || std::ssize(weights) == row_count, "X has {} rows, but there are {} sample weights",
            row_count, weights.size());
    if (ranks.all(weights.empty())) return {};
    return weights.empty() ? ranks.gather(std::vector(row_count, 1.0)) : ranks.gather(weights);
}

std::vector<Label> all_classes(const Communicator& ranks, std::span<const Label> local_labels) {
    const auto distinct = [](std::span<const Label> labels) {
        const std::set<Label> classes(labels.begin(), labels.end());
        return std::vector(classes.begin(), classes.end());
    };
    return distinct(ranks.gather(distinct(local_labels)));
}

void complete_shares(const Communicator& ranks, const Backend& backend, MutableMatrixView whole) {
    if (ranks.is_alone()) return;
    const Range share = ranks.share_of(whole.rows());
    Matrix local_rows(DType::float64, share.count, whole.cols());
    if (share.count > 0) backend.copy(whole.row_range(share.first, share.count), local_rows.mutable_view());
    const Matrix all = gathered(ranks, local_rows);
    require(all.rows() == whole.rows(), "the ranks differ in the size of an array that they share");
    backend.copy(all, whole);
}

void add_rows(Fingerprint& fingerprint, const Backend& backend, MatrixView rows) {
    if (rows.space().is_host() || rows.empty()) {
        fingerprint.add_matrix(rows);
        return;
    }
    const Index step = divide_up(Index{1} << 22, rows.cols());
    for (Index first = 0; first < rows.rows(); first += step) {
        Matrix piece(rows.dtype(), piece_at(first, step, rows.rows()).count, rows.cols());
        backend.copy(rows.row_range(first, piece.rows()), piece.mutable_view());
        fingerprint.add_matrix(piece);
    }
}

RowsView view_of(const RowBundle& rows) {
    return std::visit([](const auto& form) { return RowsView(form.view()); }, rows);
}

RowBundle copy_rows(const Backend& backend, const RowsView& from, std::span<const Index> rows, DType dtype) {
    if (const auto* sparse = std::get_if<SparseView>(&from)) return gather_rows(*sparse, rows, dtype);
    const MatrixView dense = std::get<MatrixView>(from);
    Matrix copy(dtype, std::ssize(rows), dense.cols());
    if (!rows.empty()) backend.gather(dense, rows, copy.mutable_view());
    return copy;
}

void put_rows(Parcel& parcel, const RowBundle& rows) {
    if (const auto* dense = std::get_if<Matrix>(&rows)) {
        parcel.put_array(bytes_of(*dense));
        return;
    }
    const SparseView& sparse = std::get<SparseMatrix>(rows).view();
    std::vector<Index> lengths(sparse.rows());
    for (Index i = 0; i < sparse.rows(); ++i) lengths[i] = sparse.row_starts[i + 1] - sparse.row_starts[i];
    parcel.put_array(lengths).put_array(sparse.columns).put_array(bytes_of(sparse.values));
}

RowBundle take_rows(std::span<ParcelReader> parcels, const RowBundle& like) {
    if (const auto* dense = std::get_if<Matrix>(&like)) return joined(parcels, dense->dtype(), dense->cols());
    std::vector<Index> starts = {0};
    std::vector<std::int32_t> columns;
    for (ParcelReader& parcel : parcels) {
        parcel.take_onto(starts);
        parcel.take_onto(columns);
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const auto& sparse = std::get<SparseMatrix>(like);
    return SparseMatrix(std::move(starts), std::move(columns), joined(parcels, sparse.dtype(), 1), sparse.cols());
}

RowBundle all_rows(const Communicator& ranks, const RowBundle& local_rows) {
    if (ranks.is_alone()) return local_rows;
    if (const auto* dense = std::get_if<Matrix>(&local_rows)) return gathered(ranks, *dense);
    Parcel parcel;
    put_rows(parcel, local_rows);
    const std::vector<std::string> received = ranks.each_text(parcel.bytes());
    std::vector<ParcelReader> parcels(received.begin(), received.end());
    return take_rows(parcels, local_rows);
}

}  // namespace mercer
