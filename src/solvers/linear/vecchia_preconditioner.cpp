#include "solvers/linear/vecchia_preconditioner.hpp"

#include <cmath>

#include "core/random.hpp"
#include "ops/approximate/spatial_ops.hpp"
#include "ops/device/sharded_rows.hpp"
#include "ops/device/tasks.hpp"
#include "solvers/linear/kernel_inverse.hpp"
#include "solvers/linear/local_regression.hpp"

namespace mercer {

VecchiaPreconditioner::VecchiaPreconditioner(const KernelSystem& system, Index neighbours, Index rank,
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

    const Matrix features = system.nystrom_features(points, rank, staying_at(progress, 0));
    const LocalRegression::Result rows = LocalRegression(backend, system.kernel(), points, noise, features)
                                             .at(points, neighbours, Among::earlier, progress);
    deviations_ = rows.variances;
    vectors_.combine(1, noise, 1, deviations_.mutable_view());
    vectors_.apply(Rule::root, deviations_, deviations_, deviations_.mutable_view());
    Matrix logarithms = vectors_.empty(n, 1);
    vectors_.apply(Rule::logarithm, deviations_, deviations_, logarithms.mutable_view());
    log_determinant_ = 2 * vectors_.sums(logarithms).front();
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
    if (!features.view().empty()) add_low_rank_part(features, staying_at(progress, 1));
}

void VecchiaPreconditioner::add_low_rank_part(MatrixView features, const ProgressCallback& progress) {
    const Index rank = features.cols();
    whitened_ = vectors_.empty(features.rows(), rank);
    subtract_product(weights_, features, whitened_.mutable_view());
    vectors_.apply(Rule::quotient, whitened_, deviations_, whitened_.mutable_view());
    Matrix core = vectors_.filled(rank, rank, 0);
    vectors_.backend().fill(diagonal_of(core.mutable_view()), 1);
    in_slices(vectors_.backend(), {0, features.rows()}, operations_per_row(rank, rank), progress, [&](Range rows) {
        vectors_.dense().add_gram(1, transposed(whitened_.view().row_range(rows.first, rows.count)),
                                  transposed(core.mutable_view()));
    });
    core_ = Cholesky::of(vectors_, std::move(core), progress);
    if (system_.ranks().any(!core_) || !core_)
        throw IllConditioned("the noise is lost in the rounding of the kernel matrix");
    log_determinant_ += core_->log_determinant();
}

void VecchiaPreconditioner::solve(MatrixView in, MutableMatrixView out, const ProgressCallback& progress) const {
    Matrix ordered = vectors_.empty(in.rows(), in.cols());
    vectors_.backend().run(tasks::GatherRows{in, order_.data(), ordered.mutable_view()});
    subtract_product(weights_, ordered, out);
    vectors_.apply(Rule::quotient, out, deviations_, out);
    if (core_) {  // Woodbury: (I + G Gᵀ)⁻¹ = I - G (I + GᵀG)⁻¹ Gᵀ.
        Matrix projected = vectors_.product(transposed(whitened_.view()), out);
        core_->solve(projected.mutable_view(), staying_at(progress, 0.5));
        vectors_.dense().multiply(-1, whitened_, projected, 1, out);
    }
    vectors_.apply(Rule::quotient, out, deviations_, out);
    progress(0.5);
    subtract_product(transpose_, out, ordered.mutable_view());
    restore_order(ordered, out);
}

// z = (I - W)⁻¹ D^½ (s + G t) for white noise s and t. Forward substitution is serial, so the host does it.
Matrix VecchiaPreconditioner::draws(const WhiteNoise& white, const ProgressCallback& progress) const {
    const Index n = system_.size();
    Matrix drawn = white(n);
    const Index count = drawn.cols();
    if (core_) vectors_.dense().multiply(1, whitened_, white(whitened_.cols()), 1, drawn.mutable_view());
    vectors_.apply(Rule::product, drawn, deviations_, drawn.mutable_view());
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
