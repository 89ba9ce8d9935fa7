#include "ops/sparse_grid/basis_matrix.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/workers.hpp"

namespace mercer {
namespace {

/// Larger chunks would gain nothing, and leave the streams less to overlap.
constexpr Index largest_chunk_bytes = Index{128} << 20;

Index rows_within(Index bytes, Index bytes_per_row) {
    return std::max<Index>(std::min(bytes, largest_chunk_bytes) / bytes_per_row, 1);
}

/// Some of the chosen rows on the device. `holder` keeps a copy alive, if one is needed.
MatrixView fetch(const Backend& backend, const SelectedRows& rows, Range range, Matrix& holder) {
    const MatrixView from = rows.list.empty() ? rows.x.row_range(range.first, range.count) : rows.x;
    if (rows.list.empty() && from.space() == backend.space()) return from;
    holder = backend.scratch_matrix(from.dtype(), range.count, from.cols());
    backend.gather(from, rows.list.empty() ? rows.list : rows.list.subspan(range.first, range.count),
                   holder.mutable_view());
    return holder;
}

/// The extent of each feature in one run of the chunk's rows after another. The chunk starts at chosen row `first`.
std::vector<Extent> checked_extents(const Backend& backend, const SelectedRows& rows, Index first, MatrixView chunk) {
    constexpr Index run = 1024;
    // Finite values may overflow the mass, but only a NaN makes it NaN.
    const auto is_bad = [](const Extent& e) { return std::isnan(e.mass) || std::isinf(e.low) || std::isinf(e.high); };
    const auto first_bad_run = [&](const std::vector<Extent>& all) {
        return (std::ranges::find_if(all, is_bad) - all.begin()) / chunk.cols();
    };
    std::vector<Extent> extents = backend.spatial().extents(chunk, run);
    const Range bad = piece_at(first_bad_run(extents) * run, run, chunk.rows());
    if (bad.count <= 0) return extents;
    const Index row = bad.first + first_bad_run(backend.spatial().extents(chunk.row_range(bad.first, bad.count), 1));
    throw InvalidArgument(fmt::format("X contains NaN or infinity, in the row with index {}", rows.row(first + row)));
}

}  // namespace

const PreparedBasis& Basis::on(const Backend& backend, DType dtype) const {
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const PreparedBasis>& prepared = prepared_[{backend.name(), dtype}];
    if (!prepared) prepared = backend.bases().prepare(plan_, dtype);
    return *prepared;
}

std::vector<FeatureRange> feature_ranges(const Backend& backend, const SelectedRows& rows) {
    std::vector<FeatureRange> ranges(rows.x.cols());
    const Index step = rows_within(backend.memory_budget() / 2, (rows.x.cols() + 2) * size_of(rows.x.dtype()));
    for (Index first = 0; first < rows.count(); first += step) {
        Matrix holder;
        const MatrixView chunk = fetch(backend, rows, piece_at(first, step, rows.count()), holder);
        const std::vector<Extent> extents = checked_extents(backend, rows, first, chunk);
        for (std::size_t e = 0; e < extents.size(); ++e) {
            FeatureRange& range = ranges[e % ranges.size()];
            range = {std::min(range.low, extents[e].low), std::max(range.high, extents[e].high)};
        }
    }
    return ranges;
}

BasisMatrix::BasisMatrix(const Backends& devices, const SelectedRows& rows, std::span<const FeatureRange> ranges,
                         Options options)
    : rows_(rows), options_(options) {
    const Index width = rows.x.cols() + 1;
    for (Index d = 0; d < std::ssize(devices); ++d) {
        const Backend& device = *devices[d];
        const Range device_rows = share_of(rows.count(), std::ssize(devices), d);
        const bool keeps =
            options.recurring && device_rows.count * width * size_of(options.dtype) <= device.memory_budget() / 8 * 3;
        const bool streams = !keeps && rows.x.space() != device.space() && device_rows.count > chunk_rows(device);
        const int ways = streams ? device.streams() : 1;
        for (int way = 0; way < ways; ++way) {
            const Range part = share_of(device_rows.count, ways, way);
            Share& share = shares_.emplace_back(Share{ways == 1 ? devices[d] : device.shared_among(ways),
                                                      {device_rows.first + part.first, part.count},
                                                      DeviceArray<FeatureRange>(device, ranges),
                                                      {}});
            if (!keeps) continue;
            share.packed = device.scratch_matrix(options.dtype, width, device_rows.count);
            const Index step = divide_up(chunk_rows(device), 4);
            for (Index first = 0; first < device_rows.count; first += step) {
                const Index count = piece_at(first, step, device_rows.count).count;
                pack(share, {device_rows.first + first, count}, share.packed.mutable_view().col_range(first, count));
            }
        }
        device.finish();
    }
}

Backends BasisMatrix::workers() const {
    Backends backends;
    for (const Share& share : shares_) backends.push_back(share.backend);
    return backends;
}

Index BasisMatrix::chunk_rows(const Backend& backend) const {
    // As given, packed, and two sets of values; then its place in the list, and its scale.
    const Index numbers = 2 * rows_.x.cols() + 1 + 2 * options_.columns;
    const Index extras = (rows_.list.empty() ? 0 : sizeof(Index)) + (rows_.scales.empty() ? 0 : sizeof(double));
    return rows_within(backend.memory_budget() / 2, numbers * size_of(options_.dtype) + extras);
}

void BasisMatrix::pack(const Share& share, Range rows, MutableMatrixView packed) const {
    const Backend& backend = *share.backend;
    Matrix holder;
    const MatrixView chunk = fetch(backend, rows_, rows, holder);
    if (!options_.recurring) checked_extents(backend, rows_, rows.first, chunk);
    DeviceArray<double> scales;
    if (!rows_.scales.empty()) scales = {backend, rows_.scales.subspan(rows.first, rows.count)};
    backend.run(tasks::PackRows{chunk, share.ranges.data(), scales.data(), packed});
}

void BasisMatrix::for_each_slice(const Share& share, const Basis& basis, const Report& report,
                                 const SliceWork& work) const {
    const Backend& backend = *share.backend;
    const bool kept = share.packed.rows() > 0;
    const double operations = basis.plan().operations_per_row * static_cast<double>(options_.columns);
    const Index by_time = 1 + static_cast<Index>(backend.operations_per_slice(options_.dtype) / operations);
    const Index by_memory =
        kept ? rows_within(backend.memory_budget() / 8, 2 * options_.columns * size_of(options_.dtype))
             : chunk_rows(backend);
    const Index step = std::min(by_time, by_memory);
    for (Index first = 0; first < share.rows.count; first += step) {
        const Range rows{share.rows.first + first, piece_at(first, step, share.rows.count).count};
        if (kept) {
            work(rows, share.packed.view().col_range(first, rows.count));
        } else {
            Matrix packed = backend.scratch_matrix(options_.dtype, rows_.x.cols() + 1, rows.count);
            pack(share, rows, packed.mutable_view());
            work(rows, packed);
        }
        // Work that is queued far ahead could not be stopped.
        if (rows.end() < share.rows.end()) backend.finish();
        report(static_cast<double>(first + rows.count) / static_cast<double>(share.rows.count));
    }
}

Matrix BasisMatrix::published(MatrixView v) const {
    const Backend& first = *shares_.front().backend;
    if (shares_.size() == 1) return first.resident(v, DType::float64);
    Matrix on_host(DType::float64, v.rows(), v.cols());
    first.copy(v, on_host.mutable_view());
    return on_host;
}

void BasisMatrix::add_up(const ShareSum& add, MutableMatrixView sums, const Report& report) const {
    const Backend& first = *shares_.front().backend;
    if (shares_.size() == 1) {
        first.fill(sums, 0);
        return add(shares_.front(), sums, report);
    }
    std::vector<std::vector<double>> partials(shares_.size());
    const auto work = [&](int worker, const Report& worker_report) {
        const Backend& backend = *shares_[worker].backend;
        const DeviceArray<double> partial(backend, sums.rows() * sums.cols());
        partial.zero(backend);
        add(shares_[worker], {partial.data(), sums.rows(), sums.cols(), backend.space()}, worker_report);
        partials[worker] = partial.download(backend);
    };
    run_workers(workers(), work, report);
    std::vector<double>& total = partials.front();
    for (const std::vector<double>& partial : std::span(partials).subspan(1)) {
        std::ranges::transform(total, partial, total.begin(), std::plus());
    }
    first.copy({total.data(), sums.rows(), sums.cols()}, sums);
}

void BasisMatrix::evaluate(const Basis& basis, MatrixView v, MutableMatrixView values, const Report& report) const {
    const Matrix given = published(v);
    const auto work = [&](int worker, const Report& worker_report) {
        const Backend& backend = *shares_[worker].backend;
        const Matrix coefficients = backend.resident(given, DType::float64);
        for_each_slice(shares_[worker], basis, worker_report, [&](Range rows, MatrixView packed) {
            Matrix slice_values = backend.scratch_matrix(options_.dtype, rows.count, v.cols());
            backend.bases().evaluate(basis.on(backend, options_.dtype), packed, coefficients,
                                     slice_values.mutable_view());
            backend.copy(slice_values, values.row_range(rows.first, rows.count));
        });
        backend.finish();
    };
    run_workers(workers(), work, report);
}

void BasisMatrix::accumulate(const Basis& basis, const RowValues& values, double factor, MutableMatrixView sums,
                             const Report& report) const {
    const auto add = [&](const Share& share, MutableMatrixView worker_sums, const Report& worker_report) {
        const Backend& backend = *share.backend;
        for_each_slice(share, basis, worker_report, [&](Range rows, MatrixView packed) {
            Matrix slice_values(options_.dtype, rows.count, sums.cols());
            values(rows, slice_values.mutable_view());
            backend.bases().accumulate(basis.on(backend, options_.dtype), packed,
                                       backend.resident(slice_values, options_.dtype), factor, worker_sums);
        });
    };
    add_up(add, sums, report);
}

void BasisMatrix::multiply(const Basis& basis, MatrixView v, double factor, MutableMatrixView sums,
                           const Report& report) const {
    const Matrix given = published(v);
    const auto add = [&](const Share& share, MutableMatrixView worker_sums, const Report& worker_report) {
        const Backend& backend = *share.backend;
        const PreparedBasis& prepared = basis.on(backend, options_.dtype);
        const Matrix coefficients = backend.resident(given, DType::float64);
        for_each_slice(share, basis, worker_report, [&](Range rows, MatrixView packed) {
            Matrix values = backend.scratch_matrix(options_.dtype, rows.count, v.cols());
            backend.bases().evaluate(prepared, packed, coefficients, values.mutable_view());
            backend.bases().accumulate(prepared, packed, values, factor, worker_sums);
        });
    };
    add_up(add, sums, report);
}

}  // namespace mercer
