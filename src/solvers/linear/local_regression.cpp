#include "solvers/linear/local_regression.hpp"

#include <algorithm>

#include "ops/device/tasks.hpp"

namespace mercer {
namespace {

/// The factor in whose length scales the points spread the most.
Index narrowest_of(const std::vector<PointSet>& sets) {
    const auto squared_spread = [](const PointSet& set) {
        const Profile& profile = set.profile();
        if (!decays(profile.shape)) return 0.0;
        return set.mapped_points().spread.total * profile.gain * (is_euclidean(profile.metric) ? 1 : profile.gain);
    };
    return std::ranges::max_element(sets, {}, squared_spread) - sets.begin();
}

}  // namespace

LocalRegression::LocalRegression(const Backend& backend, const Kernel& kernel, MatrixView sources, MatrixView noise,
                                 MatrixView features)
    : backend_(backend),
      kernel_(kernel),
      factors_(kernel),
      sources_(sources),
      noise_(noise),
      features_(features),
      sets_(point_sets(backend, factors_, backend.resident(sources, DType::float64), {"X"})),
      narrowest_(narrowest_of(sets_)),
      search_(mapped_sources(), Distance::euclidean) {}

Matrix LocalRegression::mapped(MatrixView targets, const PointSet& set) const {
    return set.map(backend_, backend_.resident(targets, DType::float64), {"X"}).coordinates;
}

LocalRegression::Result LocalRegression::at(MatrixView targets, Index k, Among among,
                                            const ProgressCallback& progress) const {
    const DeviceArray<Index> neighbours(backend_, targets.rows() * k);
    {
        Matrix distances = Vectors(backend_).empty(targets.rows(), k);
        search_.find(backend_, {mapped(targets), 0, among, distances.mutable_view(), neighbours.data()},
                     [&](double fraction) { progress(fraction / 2); });
    }
    return on(targets, neighbours, k, [&](double fraction) { progress((1 + fraction) / 2); });
}

LocalRegression::Result LocalRegression::on(MatrixView targets, const DeviceArray<Index>& neighbours, Index k,
                                            const ProgressCallback& progress) const {
    const Vectors vectors(backend_);
    const Index count = targets.rows();
    std::vector<Matrix> coordinates;
    coordinates.reserve(sets_.size());
    for (const PointSet& set : sets_) coordinates.push_back(mapped(targets, set));
    Result result{neighbours, vectors.empty(count, k), vectors.empty(count, 1)};

    // A CPU thread's matrices should stay in its cache, and a GPU needs hundreds at once. Both take about this long.
    const double by_time =
        backend_.operations_per_slice() / 32 / operations(backend_, kernel_, sources_, k, features_.cols());
    const Index by_memory = std::min(backend_.memory_budget() / 4, Index{4} << 30) / bytes(k);
    const Index step = std::clamp<Index>(std::max<Index>(static_cast<Index>(by_time), backend_.threads()), 1,
                                         std::max<Index>(std::min(by_memory, count), 1));
    const DeviceArray<double> values(backend_, step * (k + 1) * (k + 1));
    const DeviceArray<double> product(backend_, factors_.has_products() ? values.size() : 1);
    for (Index first = 0; first < count; first += step) {
        const Range rows = piece_at(first, step, count);
        const tasks::LocalMatrices matrices{rows.count, k, result.neighbours.data() + first * k};
        for (const Range term : factors_.terms) {
            for (Index f = term.first; f < term.end(); ++f) {
                const bool is_last = f + 1 == term.end();
                backend_.run(tasks::EvaluateLocalMatrices{.matrices = matrices,
                                                          .profile = sets_[f].profile(),
                                                          .multiple = sets_[f].factor(),
                                                          .targets = coordinates[f].view().row_range(first, rows.count),
                                                          .sources = sets_[f].mapped_points().coordinates,
                                                          .partial = f > term.first ? product.data() : nullptr,
                                                          .keep = is_last && term.first > 0 ? 1.0 : 0.0,
                                                          .out = is_last ? values.data() : product.data()});
            }
        }
        if (!features_.empty()) backend_.run(tasks::SubtractLocalProducts{matrices, features_, first, values.data()});
        backend_.run(tasks::SolveLocalMatrices{matrices, values.data(), noise_,
                                               result.weights.mutable_view().row_range(first, rows.count),
                                               result.variances.mutable_view().row_range(first, rows.count)});
        backend_.finish();
        progress(static_cast<double>(rows.end()) / static_cast<double>(count));
    }
    return result;
}

double LocalRegression::operations(const Backend& backend, const Kernel& kernel, MatrixView sources, Index k,
                                   Index features) {
    // The tasks are this many times slower than the tuned loops of a sum. A CPU factorises by LAPACK.
    constexpr double slowdown = 32;
    const auto side = static_cast<double>(k + 1);
    const double factor_slowdown = backend.space().is_host() ? std::min(3 + 600 / side, slowdown) : slowdown;
    const double matrix = side * side / 2 * operations_per_pair(kernel, sources.cols(), 1);
    // A GPU reads the features from beyond its first cache.
    const double products = (backend.space().is_host() ? 6 : 100) * side * side / 2 * static_cast<double>(features);
    return slowdown / 2 * matrix + products + factor_slowdown * side * side * side / 6 +
           search_operations(sources.rows(), sources.rows(), sources.cols(), k) / static_cast<double>(sources.rows());
}

Index LocalRegression::bytes(Index k) { return 2 * (k + 1) * (k + 1) * Index{sizeof(double)}; }

}  // namespace mercer
