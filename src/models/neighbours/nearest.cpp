#include "models/neighbours/nearest.hpp"

#include "core/checks.hpp"
#include "core/retry.hpp"
#include "models/host_rows.hpp"
#include "models/results.hpp"
#include "ops/device/workers.hpp"
#include "ops/neighbours/neighbour_search.hpp"

namespace mercer {
namespace {

Backends devices_for(const Context& context, const Batch& batch, Index k) {
    const Index features = batch.sources.cols();
    const double each =
        search_operations(batch.targets.rows() / batch.problems, batch.sources.rows() / batch.problems, features, k);
    return context.impl().backends_for(Workload{each * static_cast<double>(batch.problems),
                                                common_space({batch.targets, batch.sources}), false, features}
                                           .in(common_dtype(batch.targets.dtype(), batch.sources.dtype())));
}

void check(const Batch& batch, Index k, Among among) {
    const auto& [problems, targets, sources] = batch;
    require(targets.cols() == sources.cols(), "the two sets of points have {} and {} features", targets.cols(),
            sources.cols());
    require(targets.cols() > 0, "the points have no features");
    require(problems > 0 && targets.rows() % problems == 0 && sources.rows() % problems == 0,
            "{} targets and {} sources do not divide into {} problems", targets.rows(), sources.rows(), problems);
    require(among == Among::all || targets.rows() == sources.rows(),
            "among other or earlier rows, target j stands for source j, but there are {} targets and {} sources",
            targets.rows() / problems, sources.rows() / problems);
    require(k > 0, "k must be at least 1, not {}", k);
    const Index available = sources.rows() / problems - (among == Among::others && !sources.empty() ? 1 : 0);
    require(k <= available, "{} neighbours are asked for, but there are only {} {}", k, available,
            among == Among::others ? "other rows" : "sources");
}

/// Calls search(backend, share, query, progress) on each device, for its share of the targets or of the problems.
template <class Search>
Neighbours by_shares(const Context& context, const Batch& batch, Index k, Among among, const Search& search) {
    return with_retries(context, [&](const Context& attempt) {
        attempt.impl().communicator->require_alone("a search for neighbours");
        check(batch, k, among);
        const Backends devices = devices_for(attempt, batch, k);
        const auto result = [&](DType dtype) {
            return new_result(*devices.front(), dtype, batch.targets.rows(), k,
                              common_space({batch.targets, batch.sources}));
        };
        // An index takes the room of a float64.
        const auto index_memory = std::make_shared<Matrix>(result(DType::float64));
        Neighbours found{result(common_dtype(batch.targets.dtype(), batch.sources.dtype())),
                         {index_memory, static_cast<Index*>(index_memory->mutable_view().data())}};
        if (batch.targets.empty()) return found;

        const NeighbourQuery query{batch.targets, 0, among, found.distances.mutable_view(), found.indices.get()};
        const Index units = batch.problems > 1 ? batch.problems : batch.targets.rows();
        const Index rows_per_unit = batch.targets.rows() / units;
        const auto work = [&](int worker, const ProgressCallback& progress) {
            const Range share = share_of(units, std::ssize(devices), worker);
            if (share.count == 0) return;
            search(*devices[worker], share, query.part({share.first * rows_per_unit, share.count * rows_per_unit}),
                   progress);
        };
        run_workers(devices, work, [&](double fraction) { attempt.impl().report("searching", fraction); });
        return found;
    });
}

Neighbours find(const Context& context, MatrixView targets, MatrixView sources, const NeighbourSearch& search, Index k,
                Among among) {
    return by_shares(context, {1, targets, sources}, k, among,
                     [&](const Backend& backend, Range /*share*/, const NeighbourQuery& query,
                         const ProgressCallback& progress) { search.find(backend, query, progress); });
}

NearestNeighborsParts checked(NearestNeighborsParts parts) {
    require(!parts.rows.view().empty() && parts.rows.space().is_host(), "a search needs rows on the host");
    require(parts.n_neighbors > 0, "n_neighbors must be at least 1, not {}", parts.n_neighbors);
    require_finite_rows(parts.rows, "X");
    return parts;
}

}  // namespace

Neighbours nearest(const Context& context, MatrixView targets, MatrixView sources, Index k,
                   const NearestOptions& options) {
    return find(context, targets, sources, NeighbourSearch(sources, options.metric), k, options.among);
}

Neighbours nearest(const Context& context, const Batch& batch, Index k, const NearestOptions& options) {
    if (batch.problems == 1) return nearest(context, batch.targets, batch.sources, k, options);
    const auto search = [&](const Backend& backend, Range share, const NeighbourQuery& query,
                            const ProgressCallback& progress) {
        const Index count = batch.sources.rows() / batch.problems;
        find_in_batch(backend, share.count, batch.sources.row_range(share.first * count, share.count * count),
                      options.metric, query, progress);
    };
    return by_shares(context, batch, k, options.among, search);
}

std::string nearest_device(const Context& context, MatrixView targets, MatrixView sources, Index k) {
    return devices_for(context, {1, targets, sources}, k).front()->name();
}

class NearestNeighborsModel::Impl {
public:
    explicit Impl(NearestNeighborsParts given) : parts(checked(std::move(given))), search(parts.rows, parts.metric) {}

    NearestNeighborsParts parts;
    NeighbourSearch search;
};

NearestNeighborsModel::NearestNeighborsModel(NearestNeighborsParts parts)
    : impl_(std::make_shared<const Impl>(std::move(parts))) {}

const NearestNeighborsParts& NearestNeighborsModel::parts() const { return impl_->parts; }

NearestNeighborsModel train(const Context& context, MatrixView x, const NearestNeighborsOptions& options) {
    return with_retries(context, [&](const Context& attempt) {
        attempt.impl().communicator->require_alone("a search for neighbours");
        const auto backend = attempt.impl().backend_for({0, x.space()});
        return NearestNeighborsModel(
            {host_copy(*backend, x, x.dtype(), "X"), options.n_neighbors, options.metric, backend->name()});
    });
}

Neighbours nearest(const Context& context, MatrixView targets, const NearestNeighborsModel& model, Index k,
                   Among among) {
    return find(context, targets, model.parts().rows, model.impl().search, k, among);
}

}  // namespace mercer
