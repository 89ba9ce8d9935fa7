#include "solvers/linear/vecchia_preconditioner.hpp"

#include <cmath>
#include <numeric>

#include "core/parallel.hpp"
#include "core/random.hpp"
#include "ops/device/sharded_rows.hpp"
#include "ops/device/tasks.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "solvers/linear/local_regression.hpp"
#include "solvers/linear/slices.hpp"

namespace mercer {

VecchiaPreconditioner::VecchiaPreconditioner(const KernelSystem& system, Index neighbours,
                                             const ProgressCallback& progress)
    : system_(system), vectors_(system.vectors()), neighbours_(neighbours) {
    const Backend& backend = vectors_.backend();
    const Index n = system.size();
    // Early points then have distant neighbours, which carries the long-range part of the kernel.
    RandomBits bits;
    order_ = DeviceArray<Index>(backend, random_order(n, bits));
    Matrix points = vectors_.empty(n, system.points().cols());
    Matrix noise = vectors_.empty(n, 1);
    backend.run(tasks::GatherRows{system.points(), order_.data(), points.mutable_view()});
    backend.run(tasks::GatherRows{system.noise(), order_.data(), noise.mutable_view()});

    const LocalRegression::Result rows =
        LocalRegression(backend, system.kernel(), points, noise).at(points, neighbours, Among::earlier, progress);
    variances_ = rows.variances;
    vectors_.combine(1, noise, 1, variances_.mutable_view());
    Matrix logarithms = vectors_.empty(n, 1);
    vectors_.apply(Rule::logarithm, variances_, variances_, logarithms.mutable_view());
    log_determinant_ = vectors_.sums(logarithms).front();
    if (system.ranks().any(!std::isfinite(log_determinant_ + vectors_.whole().dot(rows.weights, rows.weights))))
        throw IllConditioned("the kernel matrix plus its diagonal is not positive definite");

    std::vector<Index> starts(n + 1);
    for (Index i = 0; i <= n; ++i) starts[i] = i * neighbours;
    weights_ = {DeviceArray<Index>(backend, starts), rows.neighbours, rows.weights};
    transpose_ = transposed_weights(staying_at(progress, 1));
}

// A counting sort on the host. Each thread takes every entry of its own columns, so the order is fixed.
VecchiaPreconditioner::CompressedRows VecchiaPreconditioner::transposed_weights(
    const ProgressCallback& progress) const {
    constexpr Index rows_between_reports = 1 << 16;
    const Backend& backend = vectors_.backend();
    const Index n = system_.size();
    const std::vector<Index> columns = weights_.columns.download(backend);
    const auto for_each_entry = [&](const auto& visit) {
        for (Index first = 0; first < n; first += rows_between_reports) {
            const Range rows = piece_at(first, rows_between_reports, n);
            parallel_for(backend.threads(), backend.threads(), [&](Index thread) {
                const Range own = share_of(rows.end(), backend.threads(), thread);
                for (Index entry = rows.first * neighbours_; entry < rows.end() * neighbours_; ++entry) {
                    if (columns[entry] >= own.first && columns[entry] < own.end()) visit(entry, columns[entry]);
                }
            });
            progress(0);
        }
    };
    std::vector<Index> starts(n + 1);
    for_each_entry([&](Index, Index column) { ++starts[column + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const Index count = starts.back();
    if (count == 0) return weights_;

    std::vector<Index> next = starts;
    std::vector<Index> entries(count);
    for_each_entry([&](Index entry, Index column) { entries[next[column]++] = entry; });
    CompressedRows transpose{DeviceArray<Index>(backend, starts), DeviceArray<Index>(backend, entries),
                             vectors_.empty(count, 1)};
    const MatrixView values(elements<double>(weights_.values.view()), n * neighbours_, 1, backend.space());
    backend.run(tasks::GatherRows{values, transpose.columns.data(), transpose.values.mutable_view()});
    parallel_ranges(backend.threads(), count, rows_per_task(1), [&](Range piece) {
        for (Index e = piece.first; e < piece.end(); ++e) entries[e] /= neighbours_;
    });
    transpose.columns.upload(backend, entries);
    return transpose;
}

void VecchiaPreconditioner::solve(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) const {
    Matrix ordered = vectors_.empty(in.rows(), in.cols());
    vectors_.backend().run(tasks::GatherRows{in, order_.data(), ordered.mutable_view()});
    subtract_product(weights_, ordered, out);
    vectors_.apply(Rule::quotient, out, variances_, out);
    progress(0.5);
    subtract_product(transpose_, out, ordered.mutable_view());
    restore_order(ordered, out);
}

// z = (I - W)⁻¹ D^½ s for random signs s. Forward substitution is serial, so the host does it.
Matrix VecchiaPreconditioner::hutchinson_probes(Index count, std::uint64_t seed,
                                                const ProgressCallback& progress) const {
    const Index n = system_.size();
    Matrix probes = random_signs(vectors_, n, count, seed);
    Matrix deviations = vectors_.empty(n, 1);
    vectors_.apply(Rule::root, variances_, variances_, deviations.mutable_view());
    vectors_.apply(Rule::product, probes, deviations, probes.mutable_view());
    std::vector<double> z = vectors_.values_of(probes);
    const std::vector<double> weights = vectors_.values_of(weights_.values);
    const std::vector<Index> columns = weights_.columns.download(vectors_.backend());
    for (Index i = 0; i < n; ++i) {
        for (Index e = i * neighbours_; e < (i + 1) * neighbours_ && columns[e] >= 0; ++e) {
            for (Index r = 0; r < count; ++r) z[i * count + r] += weights[e] * z[columns[e] * count + r];
        }
        if (i % 4096 == 0) progress(static_cast<double>(i) / static_cast<double>(n));
    }
    restore_order(vectors_.copy_of(MatrixView(z.data(), n, count)), probes.mutable_view());
    return probes;
}

void VecchiaPreconditioner::subtract_product(const CompressedRows& matrix, MatrixView in, MutableMatrixView out) const {
    vectors_.backend().run(tasks::SubtractSparseProduct{matrix.starts.data(), matrix.columns.data(),
                                                        elements<double>(matrix.values.view()), neighbours_, in, out});
}

void VecchiaPreconditioner::restore_order(MatrixView ordered, MutableMatrixView out) const {
    vectors_.backend().fill(out, 0);
    vectors_.backend().run(tasks::ScatterAddRows{ordered, order_.data(), out});
    // Ranks whose rounding differs must still hold the same vectors.
    complete_shares(system_.ranks(), vectors_.backend(), out);
}

}  // namespace mercer
