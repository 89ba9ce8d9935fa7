#include "ops/svm/smo_ops.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/svm/cached_values.hpp"
#include "backends/cpu/svm/smo_loops.hpp"
#include "core/parallel.hpp"
#include "math/balanced_order.hpp"

namespace mercer::cpu {
namespace {

void for_each_problem(int threads, const DualBatch& batch, const std::function<void(const DualView&)>& task) {
    parallel_for(threads, batch.listed_count, [&](Index i) { task(DualView(batch, i)); });
}

void list_move(const DualView& problem, int variable, double change) {
    if (change != 0) problem.list_move(problem.status.moved++, variable, change);
}

/// The `places` most urgent variables outside `excluded`, in ascending order.
std::vector<int> most_urgent(const DualView& problem, std::span<const int> excluded, int places) {
    const std::span bins(problem.batch.scratch + problem.layout.offset, problem.layout.variables());
    const smo::Urgency urgency(problem.batch.groups, problem.status.steps, static_cast<int>(excluded.size()),
                               problem.batch.capacity, problem.batch.pace.blur);
    for (int group = 0; group < problem.batch.groups; ++group) find_urgency_bins(problem, group, urgency, bins.data());
    for (const int v : excluded) bins[v] = smo::no_bin;
    std::array<int, smo::bins + 1> counts{};
    for (const int bin : bins) {
        if (bin != smo::no_bin) ++counts[bin];
    }

    // Cut each bin's count down to the number of its variables that enter the working set.
    const int queues = 2 * problem.batch.groups;
    const auto queue = [&](int q) { return std::span(counts).subspan(q * smo::bins / queues, smo::bins / queues); };
    std::array<int, smo::most_queues> lengths{};
    for (int q = 0; q < queues; ++q) lengths[q] = std::reduce(queue(q).begin(), queue(q).end());
    problem.status.active = std::reduce(lengths.begin(), lengths.end(), static_cast<int>(excluded.size()));
    for (int q = 0; q < queues; ++q) {
        int left = smo::share(places, lengths.data(), queues);
        for (int& count : queue(q)) {
            count = std::min(count, left);
            left -= count;
        }
    }
    std::vector<int> chosen;
    chosen.reserve(places);
    for (int v = 0; v < std::ssize(bins); ++v) {
        if (counts[bins[v]] == 0) continue;
        --counts[bins[v]];
        chosen.push_back(v);
    }
    return chosen;
}

std::vector<int> next_working_set(const DualView& problem) {
    const int capacity = problem.batch.capacity;
    if (problem.layout.variables() <= capacity) {
        std::vector<int> all(problem.layout.variables());
        std::iota(all.begin(), all.end(), 0);
        return all;
    }
    std::vector<int> retained;
    for (const int v : std::span(problem.batch.set + problem.list, problem.status.set_size)) {
        if (std::ssize(retained) == capacity / 2) break;
        if (smo::is_free(problem.coefficients[v], problem.bounds[v])) retained.push_back(v);
    }
    std::vector<int> set = most_urgent(problem, retained, capacity - static_cast<int>(retained.size()));
    set.insert(set.end(), retained.begin(), retained.end());
    return set;
}

/// The working-set method with a thread per problem.
class CpuSmoOps final : public SmoOps {
public:
    explicit CpuSmoOps(int threads) : threads_(threads) {}

    // A stored row of kernel values is computed for every new member, whether or not it then moves, so those sets are
    // small.
    int preferred_capacity(Index /*problems*/, bool stored) const override { return stored ? 128 : 1024; }

    Index problems_per_wave(const BatchShape& shape) const override {
        // In many dimensions the time goes into computing rows, which is fastest for many at once. In few it goes
        // into reading them, which is fastest for a few problems whose working sets stay in the processor's cache.
        if (shape.costs.dims > cheap_dims) return shape.problems;
        constexpr Index cache_per_thread = Index{2} << 20;
        const Index set_bytes =
            shape.capacity * divide_up(shape.variables + 1, shape.problems) * size_of(shape.costs.dtype);
        return threads_ * std::max<Index>(cache_per_thread / set_bytes, 2);
    }

    bool storing_pays(const BatchShape& shape) const override {
        // In few dimensions, computing a value is as quick as fetching it from main memory.
        return shape.costs.dims > 16 || shape.variables < 8192 * shape.problems;
    }

    double bytes_to_store(const BatchShape& shape) const override {
        return CachedValues::fixed_bytes(shape) + CachedValues::bytes_per_set(shape);
    }

    std::unique_ptr<KernelValues> store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                               int capacity, Index budget) const override {
        return std::make_unique<CachedValues>(source, layouts, capacity, budget);
    }

    void measure(const DualBatch& batch) const override {
        for_each_problem(threads_, batch, [&](const DualView& problem) {
            auto& extremes = problem.status.extremes;
            for (int group = 0; group < batch.groups; ++group) extremes[group] = find_extremes(problem, group);
            if (std::isnan(extremes[1].highest)) extremes[0].highest = extremes[1].highest;
        });
    }

    void select(const DualBatch& batch) const override {
        for_each_problem(threads_, batch, [&](const DualView& problem) {
            if (!problem.status.is_working()) return;
            const std::vector<int> set = next_working_set(problem);
            problem.status.set_size = static_cast<int>(set.size());
            for (int place = 0; place < problem.status.set_size; ++place) problem.enter(place, set[place]);
        });
    }

    void optimise(const DualBatch& batch) const override {
        for_each_problem(threads_, batch, [&](const DualView& problem) {
            problem.status.moved = 0;
            if (!problem.status.is_working()) return;
            const std::span<const int> set(batch.set + problem.list, problem.status.set_size);
            std::vector<double> coefficients(set.size());
            std::ranges::transform(set, coefficients.begin(), [&](int v) { return problem.coefficients[v]; });
            problem.status.steps += run_smo(problem, coefficients);
            std::vector<double> changes(set.size());
            for (std::size_t i = 0; i < set.size(); ++i) {
                changes[i] = coefficients[i] - std::exchange(problem.coefficients[set[i]], coefficients[i]);
            }
            for (const int i : balanced_order(changes)) list_move(problem, set[i], changes[i]);
            problem.status.stalled = problem.status.moved == 0;
        });
    }

    void list_coefficients(const DualBatch& batch, int piece, int pieces) const override {
        for_each_problem(threads_, batch, [&](const DualView& problem) {
            problem.status.moved = 0;
            for (int v = piece; v < problem.layout.variables(); v += pieces)
                list_move(problem, v, problem.coefficients[v]);
        });
    }

    void add_up(const DualBatch& batch, DualSums* sums) const override {
        for_each_problem(threads_, batch, [&](const DualView& problem) {
            DualSums total;
            for (int v = 0; v < problem.layout.variables(); ++v) {
                total.include(problem.coefficients[v], problem.bounds[v], problem.linear[v], problem.gradient[v],
                              problem.group(v));
            }
            sums[problem.index] = total;
        });
    }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const SmoOps> make_smo_ops(int threads) { return std::make_shared<const CpuSmoOps>(threads); }

}  // namespace mercer::cpu
