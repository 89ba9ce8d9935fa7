#include "models/svm/training_set.hpp"

#include <algorithm>
#include <limits>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "core/sparse.hpp"
#include "models/float32_copy.hpp"

namespace mercer {
namespace {

/// Values near float32's limit would overflow it, whatever they are multiplied by.
constexpr double largest_float32_value = 1e30;

RowsView view_of(const Samples& x) { return x.sparse() != nullptr ? RowsView(*x.sparse()) : RowsView(x.values()); }

}  // namespace

void FoldProblems::take(const SolvedWave& wave) {
    for (const DualSolution& solution : wave.solutions)
        largest_amplitude_ = std::max(largest_amplitude_, solution.amplitude / solution.unit);
    taker_(wave);
}

TrainingSet::TrainingSet(const Communicator& ranks, const Samples& x)
    : ranks_(ranks), shape_(sharded_shape(ranks, x.rows(), x.cols(), x.values().dtype(), "X")), given_(x), used_(x) {
    require(shape_.rows > 0 && x.cols() > 0, "the training data is empty: {} rows and {} features", shape_.rows,
            x.cols());
    if (x.precomputed() != nullptr) ranks.require_alone("a precomputed kernel");
    ranks.require_same("the form of X", x.sparse() != nullptr ? "sparse" : "dense");
    if (x.sparse() == nullptr) return;
    check_layout(*x.sparse());
    if (!is_better_dense(shape_.rows, x.cols(), ranks.total(x.values().rows()))) return;
    densified_ = to_dense(*x.sparse());
    used_ = densified_;
}

/// A fit computes about a third of the kernel matrix, and spends as long again reading it.
Workload TrainingSet::workload(double fits, bool may_round) const {
    const auto count = static_cast<double>(rows());
    const Index dims = used_.dense() != nullptr ? used_.cols() : used_.sparse() != nullptr ? 256 : 0;
    // A check pairs the rows with the support vectors, which are about a tenth of them.
    const double float64_fraction = used_.dense() == nullptr         ? 1
                                    : shape_.dtype == DType::float32 ? 0
                                    : may_round                      ? 0.3
                                                                     : 1;
    return {count * count * (operations_per_pair(dims) + 64) / 3 * fits, used_.values().space(), false, dims,
            float64_fraction};
}

std::optional<Kernel> TrainingSet::kernel(const Context& context, const std::optional<Kernel>& option) const {
    if (given_.precomputed() != nullptr) return std::nullopt;
    return option ? *option : Kernel::rbf(scale_gamma(context, given_));
}

TrainingRows TrainingSet::rows_in(DType dtype, const Backend& backend, const std::optional<Kernel>& kernel,
                                  const Formulation& formulation, const Samples& x) const {
    const auto whole = [&] {
        if (!kernel) return precomputed_rows(backend, x.values(), formulation.order, dtype);
        if (x.sparse() != nullptr) return sparse_rows(backend, *kernel, *x.sparse(), formulation.order, dtype);
        return dense_rows(backend, *kernel, x.values(), formulation.order, dtype);
    };
    TrainingRows rows{backend, ranks_.is_alone() ? whole() : nullptr, nullptr};
    if (kernel) rows.shard = std::make_unique<RowShard>(backend, *kernel, view_of(x), formulation.order, dtype);
    rows.largest_value = rows.whole ? rows.whole->largest_value() : ranks_.max_of(rows.shard->largest_value());
    // The curvature adds up four kernel values.
    require(rows.largest_value < std::numeric_limits<double>::max() / 4,
            "the kernel's values overflow; scale the features, or lower gamma or degree");
    return rows;
}

double TrainingSet::least_amplitude(const TrainingRows& rows, const Formulation& formulation) const {
    const double largest_weight =
        ranks_.max_of(formulation.weights.empty() ? 0 : std::ranges::max(formulation.weights));
    const double largest_bound = formulation.cost * formulation.options.bound_factors.back() * largest_weight;
    return rows.largest_value * largest_bound / formulation.options.largest_unit;
}

DType TrainingSet::with_rows(const Backend& backend, const std::optional<Kernel>& kernel,
                             const Formulation& formulation,
                             const std::function<double(const TrainingRows&)>& solve) const {
    for (DType dtype = shape_.dtype;; dtype = DType::float64) {
        const TrainingRows rows = rows_in(dtype, backend, kernel, formulation, used_);
        const auto too_coarse = [&](double amplitude) {
            return dtype == DType::float32 && (rows.largest_value > largest_float32_value ||
                                               swamps_float32(amplitude, formulation.options.tolerance));
        };
        if (!too_coarse(least_amplitude(rows, formulation)) && !too_coarse(solve(rows))) return dtype;
    }
}

void TrainingSet::with_rounded_rows(const Backend& backend, const std::optional<Kernel>& kernel,
                                    const Formulation& formulation,
                                    const std::function<void(const TrainingRows&, double)>& solve) const {
    // With dozens of classes nearly every row supports some machine, so the check would cost the whole matrix.
    constexpr std::size_t most_machines = 1024;
    // The matrix of fewer rows takes less time in float64 than the launches of a second pass.
    constexpr Index fewest_rows = 256;
    // Sparse rows are paired in float64 whatever their type, and given values take no arithmetic.
    if (shape_.dtype == DType::float32 || !kernel || used_.dense() == nullptr || shape_.rows < fewest_rows ||
        formulation.machines.size() > most_machines || !ranks_.all(backend.has_slow_float64())) {
        return;
    }
    const std::optional<Matrix> rounded = float32_copy(backend, ranks_, *kernel, used_.values());
    if (!rounded) return;
    const TrainingRows rows = rows_in(DType::float32, backend, kernel, formulation, *rounded);
    // It aims inside the tolerance, to leave room for the rounding, but not below what that rounding comes to for
    // 16,000 such coefficients. Float32 is of use as long as it can meet LIBSVM's default.
    constexpr double usual_tolerance = 1e-3;
    const double amplitude = least_amplitude(rows, formulation);
    const double tolerance = formulation.options.tolerance;
    if (rows.largest_value > largest_float32_value || rows.largest_value < 1 / largest_float32_value ||
        swamps_float32(amplitude, std::max(tolerance, usual_tolerance))) {
        return;
    }
    solve(rows, std::max(0.7 * tolerance, std::min(0x1p-16 * amplitude, 0.7 * usual_tolerance)));
}

Support TrainingSet::support(const Backend& backend, const std::optional<Kernel>& kernel, std::vector<Index> rows,
                             DType dtype) const {
    if (!kernel) return {kernel, Matrix(dtype, 0, given_.cols()), std::move(rows)};
    const RowBundle local_rows = copy_rows(backend, view_of(given_), rows, dtype);
    for (Index& row : rows) row += shape_.local.first;
    return {kernel, all_rows(ranks_, local_rows), ranks_.gather(rows)};
}

void TrainingSet::add_to(Fingerprint& fingerprint, const Backend& backend) const {
    if (const SparseView* sparse = given_.sparse())
        fingerprint.add_array(sparse->row_starts).add_array(sparse->columns);
    add_rows(fingerprint.add(given_.cols()), backend, given_.values());
}

std::vector<double> fold_weights(const Formulation& formulation, std::span<const Index> training_rows) {
    // A row that is listed twice, as in a bootstrap, counts twice.
    std::vector<int> times(formulation.order.size());
    for (const Index row : training_rows) ++times[row];
    std::vector<double> weights = formulation.weights;
    for (std::size_t i = 0; i < weights.size(); ++i) weights[i] *= times[formulation.order[i]];
    return weights;
}

}  // namespace mercer
