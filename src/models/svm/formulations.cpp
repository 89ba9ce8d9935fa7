// In each, y is +1 on the first side and -1 on the second, and W is a row's weight.
//
// LIBSVM's tolerance is absolute, which suits a decision function of about 1. So the unit here is 1 for such a problem,
// and otherwise follows the weights, the targets and the size of the solution.

#include "models/svm/formulations.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/checks.hpp"
#include "core/selection.hpp"
#include "core/system/host_memory.hpp"
#include "models/class_index.hpp"
#include "models/class_labels.hpp"
#include "models/input_checks.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer {
namespace {

/// The variables of one side of a machine.
struct Side {
    Side(const Formulation& formulation, Index machine, int side, std::span<const double> row_weights,
         const DualTerms& all)
        : y(side == 0 ? 1 : -1) {
        const Range rows = formulation.segments[formulation.machines[machine][side]];
        const Index first = side == 0 ? 0 : std::ssize(all.bounds) - rows.count;
        terms = {all.bounds.subspan(first, rows.count), all.linear.subspan(first, rows.count),
                 all.start.subspan(first, rows.count)};
        for (Index i = 0; i < rows.count; ++i) {
            const double weight = row_weights[rows.first + i];
            terms.bounds[i] = weight > 0 ? y * formulation.cost * weight : 0;
            room += y * terms.bounds[i];
        }
        const std::vector<double> rooms = formulation.ranks->each(room);
        room_before = std::accumulate(rooms.begin(), rooms.begin() + formulation.ranks->rank(), 0.0);
        room = std::accumulate(rooms.begin(), rooms.end(), 0.0);
    }

    /// Starts the first variables at their bounds, until Σ |β| is `total`.
    void start_with(double total) const {
        total -= room_before;
        for (std::size_t i = 0; i < terms.start.size() && total > 0; ++i) {
            terms.start[i] = y * std::min(y * terms.bounds[i], total);
            total -= y * terms.start[i];
        }
    }

    double y;
    double room = 0;         ///< Σ |bound|, on all the ranks.
    double room_before = 0;  ///< The same on the ranks below this one.
    DualTerms terms;
};

double amplitude_of(const DualSolution& solution) { return solution.amplitude; }
double margin_of(const DualSolution& solution) { return std::abs(solution.levels[1] - solution.levels[0]) / 2; }
/// A kernel such as the linear one may put the boundary through the origin, where the intercept is no guide.
double threshold_of(const DualSolution& solution) {
    return std::max(std::abs(solution.intercept()), 1e-3 * solution.amplitude);
}

/// The mean of the positive weights.
double typical_weight(const Formulation& formulation) {
    std::array<double, 2> totals{};
    auto& [sum, count] = totals;
    for (const double weight : formulation.weights) {
        sum += weight;
        count += weight > 0 ? 1 : 0;
    }
    formulation.ranks->sum(totals);
    return sum / count;
}

/// The targets' spread, where that is under 1. Large targets keep LIBSVM's rule until it would ask a thousand times
/// more of them than of standardised ones.
double target_unit(const Formulation& svr, std::span<const double> local_targets) {
    std::vector<double> targets;
    for (std::size_t row = 0; row < local_targets.size(); ++row) {
        if (svr.weights[row] > 0) targets.push_back(local_targets[row]);
    }
    const double spread = robust_spread(svr.ranks->gather(targets));
    return std::isnormal(spread) ? std::clamp(1.0, spread / 1000, spread) : 1;
}

/// The bounds are y C W, and p = y.
class CSvc : public Formulation {
    void describe(Index machine, std::span<const double> row_weights, const DualTerms& terms) const override {
        for (int s = 0; s < 2; ++s) {
            const Side side(*this, machine, s, row_weights, terms);
            std::ranges::fill(side.terms.linear, side.y);
        }
    }
};

/// The bounds are y W, p = 0, and each side holds Σ |β| = nu Σ W / 2. The solution is then scaled to a margin of 1.
class NuSvc : public Formulation {
public:
    explicit NuSvc(double nu) : nu_(nu) {}

private:
    void describe(Index machine, std::span<const double> row_weights, const DualTerms& terms) const override {
        const std::array sides = {Side(*this, machine, 0, row_weights, terms),
                                  Side(*this, machine, 1, row_weights, terms)};
        // A fold may leave a class too little room. With none at all, p = y gives the other class the vote.
        const double total = std::min({nu_ * (sides[0].room + sides[1].room) / 2, sides[0].room, sides[1].room});
        for (const Side& side : sides) {
            std::ranges::fill(side.terms.linear, total > 0 ? 0 : side.y);
            side.start_with(total);
        }
    }

    double scale(const DualSolution& solution) const override {
        const double margin = margin_of(solution);
        return std::isnormal(margin) ? 1 / margin : 1;
    }
    double equivalent(const DualSolution& solution) const override { return scale(solution); }

    double nu_;
};

/// Each row is on both sides, with the bounds y C W and p = target - y epsilon.
/// nu-SVR has no epsilon there, and each side holds Σ |β| = C nu Σ W / 2.
class Svr : public Formulation {
public:
    Svr(std::span<const double> targets, const SvrOptions& given)
        : targets_(targets), epsilon_(given.nu ? 0 : given.epsilon), nu_(given.nu.value_or(0)) {}

private:
    void describe(Index machine, std::span<const double> row_weights, const DualTerms& terms) const override {
        for (int s = 0; s < 2; ++s) {
            const Side side(*this, machine, s, row_weights, terms);
            std::ranges::transform(targets_, side.terms.linear.begin(),
                                   [&](double z) { return z - side.y * epsilon_; });
            if (nu_ > 0) side.start_with(nu_ * side.room / 2);
        }
    }
    double equivalent(const DualSolution& solution) const override {
        return (solution.levels[0] - solution.levels[1]) / 2;
    }

    std::span<const double> targets_;
    double epsilon_;
    double nu_;
};

/// One side, with the bounds W, p = 0 and Σ β = nu Σ W.
class OneClass : public Formulation {
public:
    explicit OneClass(double nu) : nu_(nu) {}

private:
    void describe(Index machine, std::span<const double> row_weights, const DualTerms& terms) const override {
        const Side side(*this, machine, 0, row_weights, terms);
        std::ranges::fill(side.terms.linear, 0);
        side.start_with(nu_ * side.room);
    }

    double nu_;
};

/// What every formulation takes from its arguments. Without an order, the rows stay as they are.
template <class Options>
void set_up(Formulation& formulation, const Communicator& ranks, Index rows, const Options& options,
            std::span<const double> sample_weight) {
    formulation.ranks = &ranks;
    check_sample_weights(sample_weight, rows);
    formulation.options.tolerance = options.tol;
    formulation.options.max_steps = options.max_iter;
    formulation.options.shrinking = options.shrinking;
    if (formulation.order.empty()) formulation.order = numbers_in({0, rows});
    bool has_weight = false;
    for (const Index row : formulation.order) {
        const double weight = sample_weight.empty() ? 1 : sample_weight[row];
        formulation.weights.push_back(weight);
        has_weight = has_weight || weight > 0;
    }
    require(ranks.any(has_weight), "every weight is zero; some row needs a positive weight");
}

/// The pairs' results are quadratic in the classes, and live on the host whatever the device.
void require_room_for_pairs(Index classes, Index rows) {
    constexpr double bytes_per_pair = 56;
    const auto k = static_cast<double>(classes);
    const double bytes = bytes_per_pair * k * k / 2 + 2 * sizeof(double) * k * static_cast<double>(rows);
    if (bytes > static_cast<double>(total_host_memory()) / 2) {
        throw OutOfMemory(fmt::format(
            "one-vs-one on {} classes needs {}, over half of this machine's memory; is the target a class label?",
            classes, readable_size(bytes)));
    }
}

/// Multiplies in the class weights, and returns the total weight of each class that has any.
std::vector<double> weigh_classes(Formulation& svc, const std::map<Label, double>& class_weight) {
    for (const auto& [label, weight] : class_weight) {
        require(weight >= 0 && std::isfinite(weight), "the weight of class {} must be finite and not negative, not {}",
                label, weight);
    }
    std::vector<double> totals;
    for (std::size_t c = 0; c < svc.classes.size(); ++c) {
        const auto found = class_weight.find(svc.classes[c]);
        double total = 0;
        for (double& weight : std::span(svc.weights).subspan(svc.segments[c].first, svc.segments[c].count)) {
            total += weight *= found == class_weight.end() ? 1 : found->second;
        }
        totals.push_back(total);
    }
    svc.ranks->sum(totals);
    std::erase(totals, 0.0);
    require(!totals.empty(), "every weight is zero; at least two classes need a row with a positive weight");
    require(totals.size() > 1, "only one class has a row with a positive weight; at least two need one");
    return totals;
}

}  // namespace

std::unique_ptr<Formulation> classification(const Communicator& ranks, Index rows, std::span<const Label> labels,
                                            const SvcOptions& options, std::span<const double> sample_weight) {
    require(std::ssize(labels) == rows, "there are {} rows but {} labels", rows, labels.size());
    ClassIndex index(labels, ranks.is_alone() ? std::vector<Label>() : all_classes(ranks, labels));
    require(index.count() > 1, "every row has the same label: there is 1 class, and a classifier needs at least two");
    refuse_continuous_labels(ranks, labels);
    require_room_for_pairs(index.count(), rows);

    std::unique_ptr<Formulation> svc;
    if (options.nu) {
        svc = std::make_unique<NuSvc>(*options.nu);
        svc->options.groups = 2;
    } else {
        svc = std::make_unique<CSvc>();
        svc->cost = options.C;
    }
    for (int a = 0; a < index.count(); ++a) {
        for (int b = a + 1; b < index.count(); ++b) svc->machines.push_back({a, b});
    }
    svc->order = std::move(index.rows);
    svc->segments = std::move(index.segments);
    svc->classes = std::move(index.classes);
    set_up(*svc, ranks, rows, options, sample_weight);
    svc->options.size_of = options.nu ? margin_of : amplitude_of;
    if (options.nu) svc->options.largest_unit = typical_weight(*svc);

    const std::vector<double> totals =
        weigh_classes(*svc, options.nu ? std::map<Label, double>() : options.class_weight);
    const auto [least, most] = std::ranges::minmax(totals);
    require(options.nu.value_or(0) * (least + most) / 2 <= least,
            "the specified nu is infeasible: with classes of weight {} and {}, it can be at most {:.6g}", least, most,
            2 * least / (least + most));
    return svc;
}

std::unique_ptr<Formulation> regression(const Communicator& ranks, Index rows, std::span<const double> targets,
                                        const SvrOptions& options, std::span<const double> sample_weight) {
    require(std::ssize(targets) == rows, "there are {} rows but {} targets", rows, targets.size());
    for (Index row = 0; row < rows; ++row) {
        require(std::isfinite(targets[row]), "the target contains NaN or infinity, in the row with index {}", row);
    }
    require(!options.nu || std::isfinite(options.C), "nu-SVR needs a finite C");
    auto svr = std::make_unique<Svr>(targets, options);
    svr->segments = {{0, rows}};
    svr->machines = {{0, 0}};
    svr->cost = options.C;
    svr->options.groups = options.nu ? 2 : 1;
    set_up(*svr, ranks, rows, options, sample_weight);
    svr->options.size_of = amplitude_of;
    svr->options.largest_unit = target_unit(*svr, targets);
    return svr;
}

std::unique_ptr<Formulation> novelty_detection(const Communicator& ranks, Index rows, const OneClassOptions& options,
                                               std::span<const double> sample_weight) {
    auto one_class = std::make_unique<OneClass>(options.nu);
    one_class->segments = {{0, rows}, {rows, 0}};
    one_class->machines = {{0, 1}};
    set_up(*one_class, ranks, rows, options, sample_weight);
    one_class->options.size_of = threshold_of;
    one_class->options.largest_unit = typical_weight(*one_class);
    return one_class;
}

}  // namespace mercer
