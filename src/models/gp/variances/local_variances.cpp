#include "models/gp/variances/local_variances.hpp"

#include <algorithm>
#include <cmath>

#include "models/gp/variances/spread_neighbours.hpp"
#include "models/host_rows.hpp"
#include "ops/device/tasks.hpp"
#include "solvers/linear/slices.hpp"

namespace mercer {
namespace {

Index rows_per_search(const Backend& backend, Index k) {
    constexpr Index most_entries = 1 << 24;  // Their lists pass through the host.
    return std::min(rows_at_once(backend, 2 * k * Index{sizeof(Neighbour)}), most_entries / k);
}

}  // namespace

struct LocalVariances::Prepared {
    Prepared(const KernelSystem& system, const ProgressCallback& progress)
        : regression(system.vectors().backend(), system.kernel(), system.points(), system.noise()) {
        // In more dimensions the nearest points lie on all sides anyway.
        constexpr Index most_dims = 4;
        if (regression.mapped_sources().cols() <= most_dims)
            neighbours.emplace(system.vectors().backend(), regression.mapped_sources(), progress);
    }

    LocalRegression regression;
    std::optional<SpreadNeighbours> neighbours;
};

LocalRegression::Result LocalVariances::regressed(MatrixView rows, Index k, const ProgressCallback& progress) {
    const ProgressCallback poll = staying_at(progress, 0);
    if (!prepared_) prepared_ = std::make_shared<const Prepared>(system_, poll);
    const auto& [regression, neighbours] = *prepared_;
    if (!neighbours) return regression.at(rows, k, Among::all, progress);
    return regression.on(rows, neighbours->of(regression.mapped(rows), k, poll), k, progress);
}

VarianceEstimates LocalVariances::estimated(MatrixView rows, Index k, const ProgressCallback& progress) {
    VarianceEstimates found;
    in_pieces(rows.rows(), rows_per_search(vectors_.backend(), k), progress,
              [&](Range piece, const ProgressCallback& report) {
                  const MatrixView targets = rows.row_range(piece.first, piece.count);
                  const std::vector<double> coarse =
                      vectors_.values_of(regressed(targets, k / 2, staying_at(report, 0)).variances);
                  const std::vector<double> fine = vectors_.values_of(regressed(targets, k, report).variances);
                  for (Index i = 0; i < piece.count; ++i) {
                      found.values.push_back(fine[i]);
                      found.doubts.push_back(std::abs(coarse[i] - fine[i]));
                  }
              });
    return found;
}

VarianceEstimates LocalVariances::bounded(MatrixView rows, Index k, const ProgressCallback& progress) {
    const Backend& backend = vectors_.backend();
    const Index step = std::min<Index>(rows_at_once(backend, 3 * system_.size() * Index{sizeof(double)}), 64);
    VarianceEstimates found;
    in_pieces(rows.rows(), rows_per_search(backend, k), progress, [&](Range piece, const ProgressCallback& report) {
        const MatrixView targets = rows.row_range(piece.first, piece.count);
        const LocalRegression::Result local = regressed(targets, k, staying_at(report, 0));
        std::ranges::copy(vectors_.values_of(local.variances), std::back_inserter(found.values));
        in_pieces(piece.count, step, report, [&](Range part, const ProgressCallback& within) {
            std::ranges::copy(
                error_bounds(targets.row_range(part.first, part.count), local.neighbours.data() + part.first * k,
                             local.weights.view().row_range(part.first, part.count), within),
                std::back_inserter(found.doubts));
        });
    });
    return found;
}

std::vector<double> LocalVariances::error_bounds(MatrixView rows, const Index* neighbours, MatrixView weights,
                                                 const ProgressCallback& progress) const {
    const Backend& backend = vectors_.backend();
    const Index k = weights.cols();
    const MatrixView v(elements<double>(weights), rows.rows() * k, 1, weights.space());
    // Weights that rounding has ruined prove nothing.
    if (!std::isfinite(vectors_.dot(v, v))) return std::vector(rows.rows(), infinity);
    Matrix sources = vectors_.empty(v.rows(), rows.cols());
    Matrix by_noise = vectors_.empty(v.rows(), 1);
    backend.run(tasks::GatherRows{system_.points(), neighbours, sources.mutable_view()});
    backend.run(tasks::GatherRows{system_.noise(), neighbours, by_noise.mutable_view()});
    vectors_.apply(Rule::product, by_noise, v, by_noise.mutable_view());

    Matrix residuals = vectors_.empty(system_.size(), rows.rows());
    PairOperator(system_.kernel(), sources, {"X"}, DType::float64, std::vector(rows.rows(), k))
        .reduce(backend, Reduction::sum, {system_.points(), {"X"}}, v, residuals.mutable_view(), progress);
    for (Index j = 0; j < rows.rows(); ++j) {
        backend.run(tasks::ScatterAddRows{by_noise.view().row_range(j * k, k), neighbours + j * k,
                                          residuals.mutable_view().col_range(j, 1)});
    }
    Matrix scratch = vectors_.empty(rows.rows(), system_.size());
    system_.kernel_rows(rows, scratch.mutable_view(), staying_at(progress, 1));
    vectors_.combine(1, transposed(scratch.view()), -1, residuals.mutable_view());
    const MutableMatrixView quotients(elements<double>(scratch.mutable_view()), system_.size(), rows.rows(),
                                      scratch.space());
    vectors_.apply(Rule::quotient, residuals, system_.noise(), quotients);
    return vectors_.dots(residuals, quotients);
}

double LocalVariances::cost_of_bounds(Index rows, Index k) const {
    const Index n = system_.size();
    const Index dims = system_.points().cols();
    // A GPU takes as long over one regression as over this many.
    const Index at_once = vectors_.backend().space().is_host() ? 1 : 256;
    return (prepared_ ? 0 : search_operations(n, n, dims, 1)) +
           static_cast<double>(std::max(rows, at_once)) *
               LocalRegression::operations(vectors_.backend(), system_.kernel(), system_.points(), k) +
           2 * static_cast<double>(rows * n * k) * operations_per_pair(system_.kernel(), dims, 1);
}

bool LocalVariances::has_room_for(Index k) const {
    return k <= std::min(most_neighbours, system_.size()) &&
           LocalRegression::bytes(k) <= vectors_.backend().memory_budget() / 2;
}

}  // namespace mercer
