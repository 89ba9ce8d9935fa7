#include "solvers/linear/vecchia_preconditioner.hpp"

#include <cmath>

#include "core/random.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/device/sharded_rows.hpp"
#include "ops/device/tasks.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "solvers/linear/local_regression.hpp"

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
    progress(1);

    const Index count = n * neighbours;
    transpose_ = {{backend, n + 1}, {backend, count}, {}};
    backend.spatial().group(weights_.columns.data(), count, n, transpose_.starts.data(), transpose_.columns.data());
    transpose_.values = vectors_.empty(count, 1);
    backend.run(tasks::TransposeEntries{count, neighbours, elements<double>(weights_.values.view()),
                                        transpose_.columns.data(), elements<double>(transpose_.values.mutable_view())});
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

// z = (I - W)⁻¹ D^½ s for white noise s. Forward substitution is serial, so the host does it.
Matrix VecchiaPreconditioner::draws(const WhiteNoise& white, const ProgressCallback& progress) const {
    const Index n = system_.size();
    Matrix drawn = white(n);
    const Index count = drawn.cols();
    Matrix deviations = vectors_.empty(n, 1);
    vectors_.apply(Rule::root, variances_, variances_, deviations.mutable_view());
    vectors_.apply(Rule::product, drawn, deviations, drawn.mutable_view());
    std::vector<double> z = vectors_.values_of(drawn);
    const std::vector<double> weights = vectors_.values_of(weights_.values);
    const std::vector<Index> columns = weights_.columns.download(vectors_.backend());
    for (Index i = 0; i < n; ++i) {
        for (Index e = i * neighbours_; e < (i + 1) * neighbours_ && columns[e] >= 0; ++e) {
            for (Index r = 0; r < count; ++r) z[i * count + r] += weights[e] * z[columns[e] * count + r];
        }
        if (i % 4096 == 0) progress(static_cast<double>(i) / static_cast<double>(n));
    }
    restore_order(vectors_.copy_of(MatrixView(z.data(), n, count)), drawn.mutable_view());
    return drawn;
}

void VecchiaPreconditioner::subtract_product(const CompressedRows& matrix, MatrixView in, MutableMatrixView out) const {
    const auto on_columns = [&](Index first, Index count) {
        return tasks::SubtractSparseProduct{
            matrix.starts.data(), matrix.columns.data(),      elements<double>(matrix.values.view()),
            neighbours_,          in.col_range(first, count), out.col_range(first, count)};
    };
    const Index wide = in.cols() / tasks::SubtractWideProduct::width * tasks::SubtractWideProduct::width;
    if (wide > 0) vectors_.backend().run(tasks::SubtractWideProduct{on_columns(0, wide)});
    if (wide < in.cols()) vectors_.backend().run(on_columns(wide, in.cols() - wide));
}

void VecchiaPreconditioner::restore_order(MatrixView ordered, MutableMatrixView out) const {
    vectors_.backend().fill(out, 0);
    vectors_.backend().run(tasks::ScatterAddRows{ordered, order_.data(), out});
    // Ranks whose rounding differs must still hold the same vectors.
    complete_shares(system_.ranks(), vectors_.backend(), out);
}

}  // namespace mercer
