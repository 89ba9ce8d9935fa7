#include "ops/pairs/batch_sums.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "kernels/kernel_families.hpp"
#include "ops/device/tasks.hpp"
#include "ops/device/workers.hpp"
#include "ops/pairs/block_ops.hpp"

namespace mercer {
namespace {

Origin target_origin(const StackedProblems& problems) { return {"targets", problems.first * problems.targets_each()}; }
Origin source_origin(const StackedProblems& problems) { return {"sources", problems.first * problems.sources_each()}; }

/// What `tasks::AddOverBatch` spends on one target.
double operations_per_target(const Kernel& kernel, Reduction reduction, const StackedProblems& problems) {
    const Index dims = problems.sources.cols();
    const Index passes = problems.weights.cols() * (reduction == Reduction::gradient ? divide_up(dims, 4) : 1);
    return static_cast<double>(problems.sources_each() * passes) * operations_per_pair(kernel, dims, 1);
}

/// How many problems the task should take at a time, or 0 if the pair operator is to take each in turn.
Index problems_at_once(const Backend& backend, const Kernel& kernel, Reduction reduction,
                       const StackedProblems& problems) {
    const Factors factors(kernel);
    const auto is_squared = [](const KernelTerm& term) {
        return row_of(term.family()).profile(term.parts.front()).profile.metric == Metric::squared;
    };
    if (factors.has_products() || problems.out.empty() || problems.sources.empty()) return 0;
    if (reduction == Reduction::gradient && !std::ranges::all_of(factors.all, is_squared)) return 0;

    // The task is slower than the operator's loops, but is prepared once. These are the multiply-adds that it does in
    // the time of the operator's preparation: on the whole device, and on one of its threads.
    const double on_device = backend.space().is_host() ? 1e5 : 1e9;
    constexpr double on_thread = 1e5;
    const double per_target = operations_per_target(kernel, reduction, problems);
    const double per_problem = per_target * static_cast<double>(problems.targets_each());
    const Index dims = problems.sources.cols();
    const Index point_bytes = 2 * bytes_per_point(backend, kernel, DType::float64, dims, problems.out.cols());
    const auto by_time = static_cast<Index>(backend.operations_per_slice() / 16 / per_problem) + 1;
    const Index by_memory = backend.memory_budget() / point_bytes / (problems.targets_each() + problems.sources_each());
    const Index count = std::min({problems.count, by_time, by_memory});
    return per_problem <= on_device && per_target <= on_thread * static_cast<double>(count) ? count : 0;
}

/// The task does not stretch coordinates, so the squares of the points and of the scale must lie within this range.
bool is_within(double range, const PointSet& set, const MappedPoints& targets) {
    return std::max({std::abs(set.profile().gain), set.mapped_points().spread.largest, targets.spread.largest}) < range;
}

bool suits_float32(const PointSet& set, const MappedPoints& targets) {
    constexpr double range = 0x1p50;
    constexpr Index most_dims = 64;  // A longer run of additions would cost too many digits.
    return targets.coordinates.dtype() == DType::float32 && targets.coordinates.cols() <= most_dims &&
           is_within(range, set, targets) && std::abs(set.profile().gain) > 1 / range;
}

void add_term(const Backend& backend, Reduction reduction, Index count, const PointSet& set,
              const MappedPoints& targets, MatrixView weights, MutableMatrixView out) {
    const DType dtype = suits_float32(set, targets) ? DType::float32 : DType::float64;
    const Matrix by_columns = backend.resident(transposed(targets.coordinates.view()), dtype);
    const Matrix sources = backend.resident(set.mapped_points().coordinates, dtype);
    const Matrix typed_weights = backend.resident(weights, dtype);
    const auto run = [&]<class Task>(std::type_identity<Task>) {
        backend.run(
            Task{set.profile(), set.factor(), count, transposed(by_columns.view()), sources, typed_weights, out});
    };
    with_type(dtype, [&]<class T>(T) {
        if (reduction == Reduction::sum) run(std::type_identity<tasks::AddBatchSums<T>>());
        if (is_logarithmic(reduction)) run(std::type_identity<tasks::AddBatchLogSums<T>>());
        if (reduction == Reduction::gradient) run(std::type_identity<tasks::AddBatchGradients<T>>());
    });
}

/// Returns false, and writes nothing, if the points or a scale lie beyond float64's range.
bool sum_at_once(const Backend& backend, const Kernel& kernel, Reduction reduction, const StackedProblems& problems) {
    const Matrix targets = backend.resident(problems.targets, problems.out.dtype());
    const Matrix sources = backend.resident(problems.sources, problems.out.dtype());
    const std::vector<PointSet> sets =
        point_sets(backend, Factors(kernel), sources, source_origin(problems), Centring::none);
    std::vector<MappedPoints> mapped_targets;
    for (const PointSet& set : sets) {
        mapped_targets.push_back(set.map(backend, targets, target_origin(problems)));
        if (!is_within(0x1p400, set, mapped_targets.back())) return false;
    }
    const Matrix weights = prepared_weights(backend, reduction, problems.weights, source_origin(problems).first_row);
    on_device(backend, problems.out, false, [&](MutableMatrixView out) {
        backend.fill(out, is_logarithmic(reduction) ? -infinity : 0);
        for (std::size_t term = 0; term < sets.size(); ++term) {
            const PointSet& set = sets[term];
            const MappedPoints& mapped = mapped_targets[term];
            if (reduction != Reduction::gradient || set.features() == nullptr) {
                add_term(backend, reduction, problems.count, set, mapped, weights, out);
                continue;
            }
            const Index features = mapped.coordinates.cols();
            Matrix by_features = backend.scratch_matrix(DType::float64, out.rows(), weights.cols() * features);
            backend.fill(by_features.mutable_view(), 0);
            add_term(backend, reduction, problems.count, set, mapped, weights, by_features.mutable_view());
            for (Index r = 0; r < weights.cols(); ++r) {
                backend.run(tasks::AddPulledBack{set.features(), targets,
                                                 by_features.view().col_range(r * features, features),
                                                 out.col_range(r * targets.cols(), targets.cols())});
            }
        }
    });
    backend.finish();
    return true;
}

void sum_share(const Backend& backend, const Kernel& kernel, Reduction reduction, const StackedProblems& problems,
               const ProgressCallback& progress) {
    Index at_once = problems_at_once(backend, kernel, reduction, problems);
    for (Index first = 0; first < problems.count;) {
        const StackedProblems part = problems.part(piece_at(first, std::max<Index>(at_once, 1), problems.count));
        const auto report = [&](double done) { progress((first + done * part.count) / problems.count); };
        if (at_once == 0) {
            PairOperator(kernel, part.sources, source_origin(part), part.out.dtype())
                .reduce(backend, reduction, {part.targets, target_origin(part)}, part.weights, part.out, report);
        } else if (sum_at_once(backend, kernel, reduction, part)) {
            report(1);
        } else {
            at_once = 0;
            continue;
        }
        first += part.count;
    }
}

}  // namespace

StackedProblems StackedProblems::part(Range problems) const {
    const auto rows_of = [&](auto view) {
        return view.row_range(view.rows() / count * problems.first, view.rows() / count * problems.count);
    };
    return {problems.count, rows_of(targets), rows_of(sources), rows_of(weights), rows_of(out), first + problems.first};
}

void batch_sums(const Backends& devices, const Kernel& kernel, Reduction reduction, const StackedProblems& problems,
                const ProgressCallback& progress) {
    Backends workers = devices;
    // CPU threads that have whole problems to take need not meet within one.
    if (const Backend& first = *devices.front();
        first.space().is_host() && problems.count >= 4 * Index{first.threads()}) {
        workers.assign(first.threads(), first.shared_among(first.threads()));
    }
    workers.resize(std::min(std::ssize(workers), problems.count));
    const auto work = [&](int worker, const ProgressCallback& worker_progress) {
        sum_share(*workers[worker], kernel, reduction,
                  problems.part(share_of(problems.count, std::ssize(workers), worker)), worker_progress);
    };
    run_workers(workers, work, progress);
}

}  // namespace mercer
