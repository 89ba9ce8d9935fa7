#include "backends/cpu/smo_ops.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/cpu/cached_values.hpp"
#include "backends/cpu/smo_loops.hpp"
#include "core/parallel.hpp"
#include "math/smo_rules.hpp"

namespace mercer::cpu {
namespace {

/// One problem's share of a batch.
struct Problem {
    Problem(const DualBatch& whole, const Round& orders)
        : batch(whole),
          round(orders),
          layout(batch.layouts[round.problem]),
          status(batch.status[round.problem]),
          bounds(batch.bounds + layout.offset),
          coefficients(batch.coefficients + layout.offset),
          gradient(batch.gradient + layout.offset),
          set(batch.set + batch.list_offset(round.problem)) {}

    Variables variables() const { return {layout.variables(), bounds, coefficients, gradient}; }

    void list_move(int variable, double change) const {
        if (change == 0) return;
        const Index place = batch.list_offset(round.problem) + status.moved++;
        batch.moved_rows[place] = layout.row(variable);
        batch.gradient_weights[place] = -change;
    }

    const DualBatch& batch;
    const Round& round;
    const DualLayout& layout;
    DualStatus& status;
    const double* bounds;
    double* coefficients;
    const double* gradient;
    int* set;
};

void for_each_problem(int threads, const DualBatch& batch, const std::function<void(const Problem&)>& task) {
    parallel_for(threads, batch.round_count, [&](Index i) { task(Problem(batch, batch.rounds[i])); });
}

/// The `places` most urgent variables outside `excluded`, in ascending order.
std::vector<int> most_urgent(const Problem& problem, std::span<const int> excluded, int places) {
    const std::span bins(problem.batch.bins + problem.layout.offset, problem.layout.variables());
    find_urgency_bins(problem.variables(), problem.round, bins.data());
    for (const int v : excluded) bins[v] = smo::no_bin;
    std::array<int, smo::no_bin + 1> counts{};
    for (const int bin : bins) ++counts[bin];
    counts[smo::no_bin] = 0;

    // Cut each bin's count down to the number that it may send.
    const std::array<std::span<int>, 2> directions = {std::span(counts).first(smo::grades),
                                                      std::span(counts).subspan(smo::grades, smo::grades)};
    const std::array<int, 2> candidates = {std::reduce(directions[0].begin(), directions[0].end()),
                                           std::reduce(directions[1].begin(), directions[1].end())};
    for (int direction = 0; direction < 2; ++direction) {
        int left = smo::quota(places, candidates[1 - direction]);
        for (int& count : directions[direction]) {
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

std::vector<int> next_working_set(const Problem& problem) {
    const int capacity = problem.batch.capacity;
    if (problem.layout.variables() <= capacity) {
        std::vector<int> all(problem.layout.variables());
        std::iota(all.begin(), all.end(), 0);
        return all;
    }
    std::vector<int> retained;
    for (const int v : std::span(problem.set, problem.status.set_size)) {
        if (std::ssize(retained) == capacity / 2) break;
        if (smo::is_free(problem.coefficients[v], problem.bounds[v])) retained.push_back(v);
    }
    std::vector<int> set = most_urgent(problem, retained, capacity - static_cast<int>(retained.size()));
    set.insert(set.end(), retained.begin(), retained.end());
    return set;
}

}  // namespace

// A row of kernel values is computed for every new member, whether or not it then moves, so sets are small.
int CpuSmoOps::preferred_capacity(Index /*problems*/) const { return 128; }

Index CpuSmoOps::problems_per_wave(const BatchShape& shape) const {
    // In many dimensions the time goes into computing rows, which is fastest for many at once. In few it goes
    // into reading them, which is fastest for a few problems whose working sets stay in the processor's cache.
    if (shape.dims > 64) return shape.problems;
    constexpr Index cache_per_thread = Index{2} << 20;
    const Index set_bytes = shape.capacity * divide_up(shape.variables + 1, shape.problems) * size_of(shape.dtype);
    return threads_ * std::max<Index>(cache_per_thread / set_bytes, 2);
}

bool CpuSmoOps::storing_pays(const BatchShape& shape) const {
    // In few dimensions, computing a value is as quick as fetching it from main memory.
    return shape.dims > 16 || shape.variables < 8192 * shape.problems;
}

double CpuSmoOps::bytes_to_store(const BatchShape& shape) const {
    return CachedValues::fixed_bytes(shape) + CachedValues::bytes_per_set(shape);
}

std::unique_ptr<KernelValues> CpuSmoOps::store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                                      int capacity, Index budget) const {
    return std::make_unique<CachedValues>(kernels_, threads_, source, layouts, capacity, budget);
}

void CpuSmoOps::measure(const DualBatch& batch) const {
    for_each_problem(threads_, batch,
                     [](const Problem& problem) { find_extremes(problem.variables(), problem.status); });
}

void CpuSmoOps::select(const DualBatch& batch) const {
    for_each_problem(threads_, batch, [&](const Problem& problem) {
        const std::vector<int> set = next_working_set(problem);
        std::ranges::copy(set, problem.set);
        std::ranges::transform(set, batch.set_rows + batch.list_offset(problem.round.problem),
                               [&](int v) { return problem.layout.row(v); });
        problem.status.set_size = static_cast<int>(set.size());
    });
}

void CpuSmoOps::optimise(const DualBatch& batch) const {
    for_each_problem(threads_, batch, [&](const Problem& problem) {
        const std::span<const int> set(problem.set, problem.status.set_size);
        const auto gather = [&](const double* values) {
            std::vector<double> own(set.size());
            std::ranges::transform(set, own.begin(), [&](int v) { return values[v]; });
            return own;
        };
        std::vector<double> coefficients = gather(problem.coefficients);
        const void* block =
            with_type(batch.dtype, [&]<class T>(T) -> void* { return batch.block<T>(problem.round.problem); });
        problem.status.steps += run_smo(
            {batch.dtype, block, batch.capacity, gather(problem.bounds), gather(problem.gradient), coefficients},
            problem.round);

        problem.status.moved = 0;
        for (std::size_t i = 0; i < set.size(); ++i) {
            problem.list_move(set[i], coefficients[i] - problem.coefficients[set[i]]);
            problem.coefficients[set[i]] = coefficients[i];
        }
    });
}

void CpuSmoOps::list_coefficients(const DualBatch& batch, int piece, int pieces) const {
    for_each_problem(threads_, batch, [&](const Problem& problem) {
        problem.status.moved = 0;
        for (int v = piece; v < problem.layout.variables(); v += pieces) problem.list_move(v, problem.coefficients[v]);
    });
}

}  // namespace mercer::cpu
