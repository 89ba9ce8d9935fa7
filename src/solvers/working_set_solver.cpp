#include "solvers/working_set_solver.hpp"

#include <algorithm>
#include <cmath>

#include "core/checks.hpp"
#include "core/parallel.hpp"
#include "math/smo_rules.hpp"

namespace mercer {
namespace {

/// The running gradient aims this far inside the tolerance, so that a fresh one rarely overturns it.
constexpr double outer_margin = 0.95;
constexpr double inner_margin = 0.9;
/// Rounding can keep a fresh gradient from ever meeting a very small tolerance.
constexpr int most_refreshes = 8;

std::span<double> slice(Matrix matrix, Index row, const DualLayout& layout) {
    return {&matrix.mutable_view().at<double>(row, layout.offset), static_cast<std::size_t>(layout.variables())};
}

std::vector<DualLayout> end_to_end(std::span<const DualLayout> layouts) {
    std::vector<DualLayout> placed(layouts.begin(), layouts.end());
    for (std::size_t i = 1; i < placed.size(); ++i) placed[i].offset = placed[i - 1].offset + placed[i - 1].variables();
    return placed;
}

/// With no free coefficient the intercept may lie anywhere in [highest, lowest]; LIBSVM takes the middle.
double intercept_between(double highest, double lowest) {
    if (std::isinf(highest)) return std::isinf(lowest) ? 0 : lowest;
    return std::isinf(lowest) ? highest : (highest + lowest) / 2;
}

}  // namespace

template <class T>
T* WorkingSetSolver::allocate(Index count) {
    void* memory = memory_.emplace_back(backend_.allocate(count * sizeof(T))).get();
    backend_.zero(memory, count * sizeof(T));
    return static_cast<T*>(memory);
}

WorkingSetSolver::WorkingSetSolver(const Context::Impl& context, const Backend& backend, const BatchPlan& plan,
                                   Range wave, DType dtype, const DualProblems& problems, const DualOptions& options)
    : context_(context),
      backend_(backend),
      problems_(std::span(plan.problems).subspan(wave.first, wave.count)),
      layouts_(end_to_end(std::span(plan.layouts).subspan(wave.first, wave.count))),
      variables_(layouts_.back().offset + layouts_.back().variables()),
      options_(options),
      terms_(DType::float64, 3, variables_),
      status_(wave.count),
      stalled_(wave.count) {
    const Index count = wave.count;
    parallel_for(context.options.threads, count, [&](Index i) {
        const DualLayout& layout = layouts_[i];
        const DualTerms terms{slice(terms_, 0, layout), slice(terms_, 1, layout), slice(terms_, 2, layout)};
        std::ranges::fill(terms.start, 0);
        problems.describe(problems_[i], terms);
    });
    const double* start = &terms_.view().at<double>(2, 0);
    starts_from_zero_ = std::all_of(start, start + variables_, [](double value) { return value == 0; });

    auto* device_terms = allocate<double>(3 * variables_);
    const Index uploaded = starts_from_zero_ ? 2 : 3;
    backend.copy(terms_.view().row_range(0, uploaded), {device_terms, uploaded, variables_, backend.space()});
    auto* layouts = allocate<DualLayout>(count);
    backend.upload(layouts_.data(), layouts, count * sizeof(DualLayout));
    device_rounds_ = allocate<Round>(count);
    device_linear_ = device_terms + variables_;

    const Index places = count * plan.capacity;
    batch_ = {
        .dtype = dtype,
        .capacity = plan.capacity,
        .most_variables = std::ranges::max(layouts_, {}, &DualLayout::variables).variables(),
        .rounds = device_rounds_,
        .layouts = layouts,
        .status = allocate<DualStatus>(count),
        .bounds = device_terms,
        .coefficients = device_terms + 2 * variables_,
        .gradient = allocate<double>(variables_),
        .bins = allocate<std::int16_t>(variables_),
        .set = allocate<int>(places),
        .set_rows = allocate<Index>(places),
        .moved_rows = allocate<Index>(places),
        .gradient_weights = allocate<double>(places),
        .blocks = allocate<std::byte>(places * plan.capacity * size_of(dtype)),
    };
}

void WorkingSetSolver::solve(KernelValues& values, const std::function<void(double)>& progress) {
    const SmoOps& smo = backend_.smo();
    const auto poll = [&] { progress(share_done_); };
    refresh_gradient(values, poll);
    for (int i = 0; i < std::ssize(status_); ++i) first_violation_.push_back(violation(i));

    for (int refresh = 0; refresh < most_refreshes && !rounds_to_reach(options_.tolerance).empty(); ++refresh) {
        for (address(rounds_to_reach(outer_margin * options_.tolerance)); !rounds_.empty();
             address(rounds_to_reach(outer_margin * options_.tolerance))) {
            smo.select(batch_);
            values.fill_blocks(batch_, rounds_);
            smo.optimise(batch_);
            values.update_gradient(batch_, rounds_);
            measure();
            for (const Round& round : rounds_) stalled_[round.problem] = status_[round.problem].moved == 0;
            progress(share_done());
        }
        refresh_gradient(values, poll);
    }
}

/// g = p - Kβ from scratch, a working set's worth of coefficients at a time.
void WorkingSetSolver::refresh_gradient(KernelValues& values, const std::function<void()>& poll) {
    address_all();
    backend_.copy(column(device_linear_), column(batch_.gradient));
    const bool all_zero = starts_from_zero_ && first_violation_.empty();
    const int pieces = all_zero ? 0 : static_cast<int>(divide_up(batch_.most_variables, batch_.capacity));
    for (int piece = 0; piece < pieces; ++piece) {
        backend_.smo().list_coefficients(batch_, piece, pieces);
        values.update_gradient(batch_, rounds_);
        poll();
    }
    measure();
}

void WorkingSetSolver::measure() {
    backend_.smo().measure(batch_);
    backend_.download(batch_.status, status_.data(), std::ssize(status_) * sizeof(DualStatus));
    std::vector<double> extremes;
    for (const DualStatus& status : status_) {
        require(!std::isnan(status.highest), "the gradient overflowed; scale the features, or lower C");
        extremes.insert(extremes.end(), {status.highest, -status.lowest});
    }
    context_.communicator->max(extremes);
    for (std::size_t i = 0; i < status_.size(); ++i) {
        status_[i].highest = extremes[2 * i];
        status_[i].lowest = -extremes[2 * i + 1];
    }
}

std::vector<Round> WorkingSetSolver::rounds_to_reach(double tolerance) const {
    std::vector<Round> rounds;
    for (int i = 0; i < std::ssize(status_); ++i) {
        const Index variables = layouts_[i].variables();
        const Index cap = options_.max_steps >= 0 ? options_.max_steps : std::max<Index>(10'000'000, 100 * variables);
        // Steps below the rounding of a float64 gradient would wander for ever.
        const double rounding = 0x1p-46 * std::max(first_violation_[i], std::abs(status_[i].highest));
        if (violation(i) <= std::max(tolerance, rounding) || status_[i].steps >= cap || stalled_[i]) continue;

        // Polishing a part of the problem is wasted once the rest moves. A whole problem goes as far as its
        // float32 gradient can be trusted, in runs short enough to interrupt.
        const bool whole = variables <= batch_.capacity;
        const double reduction = whole ? 1e-4 : 0.1;
        const Index run = whole ? 50'000 : 4 * batch_.capacity;
        rounds.push_back({.problem = i,
                          .max_steps = static_cast<int>(std::min(run, cap - status_[i].steps)),
                          .highest = status_[i].highest,
                          .lowest = status_[i].lowest,
                          .tolerance = std::max(reduction * violation(i), inner_margin * options_.tolerance)});
    }
    return rounds;
}

void WorkingSetSolver::address(std::vector<Round> rounds) {
    rounds_ = std::move(rounds);
    batch_.round_count = static_cast<int>(rounds_.size());
    backend_.upload(rounds_.data(), device_rounds_, std::ssize(rounds_) * sizeof(Round));
}

void WorkingSetSolver::address_all() {
    std::vector<Round> rounds(status_.size());
    for (int i = 0; i < std::ssize(rounds); ++i) rounds[i].problem = i;
    address(std::move(rounds));
}

/// The violation falls about geometrically, so its logarithm measures progress.
double WorkingSetSolver::share_done() {
    double total = 0;
    for (int i = 0; i < std::ssize(status_); ++i) {
        if (violation(i) <= options_.tolerance || first_violation_[i] <= options_.tolerance) {
            total += 1;
        } else if (violation(i) < first_violation_[i]) {
            total += std::log(first_violation_[i] / violation(i)) / std::log(first_violation_[i] / options_.tolerance);
        }
    }
    share_done_ = std::max(share_done_, total / static_cast<double>(status_.size()));
    return share_done_;
}

void WorkingSetSolver::hand_over(DualProblems& problems) const {
    Matrix results(DType::float64, 2, variables_);
    for (const auto& [row, on_device] : {std::pair(0, batch_.coefficients), std::pair(1, batch_.gradient)}) {
        backend_.copy(column(on_device), {&results.mutable_view().at<double>(row, 0), variables_, 1});
    }

    // Per problem: the objective -½ βᵀ(p + g), then the sum and the count of the free variables' gradients.
    const Index count = std::ssize(status_);
    std::vector<double> sums(3 * count);
    parallel_for(context_.options.threads, count, [&](Index i) {
        const DualLayout& layout = layouts_[i];
        const auto bounds = slice(terms_, 0, layout);
        const auto linear = slice(terms_, 1, layout);
        const auto coefficients = slice(results, 0, layout);
        const auto gradient = slice(results, 1, layout);
        for (int v = 0; v < layout.variables(); ++v) {
            if (coefficients[v] == 0) continue;
            sums[3 * i] -= coefficients[v] * (linear[v] + gradient[v]) / 2;
            if (!smo::is_free(coefficients[v], bounds[v])) continue;
            sums[3 * i + 1] += gradient[v];
            sums[3 * i + 2] += 1;
        }
    });
    context_.communicator->sum(sums);

    parallel_for(context_.options.threads, count, [&](Index i) {
        const DualStatus& status = status_[i];
        const double free_count = sums[3 * i + 2];
        problems.accept(problems_[i], {.coefficients = slice(results, 0, layouts_[i]),
                                       .intercept = free_count > 0 ? sums[3 * i + 1] / free_count
                                                                   : intercept_between(status.highest, status.lowest),
                                       .objective = sums[3 * i],
                                       .violation = std::max(0.0, violation(static_cast<int>(i))),
                                       .steps = status.steps});
    });
}

MutableMatrixView WorkingSetSolver::column(double* on_device) const {
    return {on_device, variables_, 1, backend_.space()};
}

}  // namespace mercer
