#include "models/svm/training_set.hpp"

#include <algorithm>
#include <limits>

#include "core/checkpoint.hpp"
#include "core/checks.hpp"
#include "core/sparse.hpp"

namespace mercer {
namespace {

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
Workload TrainingSet::workload(double fits) const {
    const auto count = static_cast<double>(rows());
    const Index dims = used_.dense() != nullptr ? used_.cols() : used_.sparse() != nullptr ? 256 : 0;
    return {count * count * (operations_per_pair(dims) + 64) / 3 * fits, used_.values().space(), false, dims};
}

std::optional<Kernel> TrainingSet::kernel(const Context& context, const std::optional<Kernel>& option) const {
    if (given_.precomputed() != nullptr) return std::nullopt;
    return option ? *option : Kernel::rbf(scale_gamma(context, given_));
}

DType TrainingSet::with_rows(const Backend& backend, const std::optional<Kernel>& kernel,
                             const Formulation& formulation,
                             const std::function<double(const TrainingRows&)>& solve) const {
    const auto make_rows = [&](DType dtype) {
        if (!kernel) return precomputed_rows(backend, used_.values(), formulation.order, dtype);
        if (used_.sparse() != nullptr) return sparse_rows(backend, *kernel, *used_.sparse(), formulation.order, dtype);
        return dense_rows(backend, *kernel, used_.values(), formulation.order, dtype);
    };
    const double largest_weight =
        ranks_.max_of(formulation.weights.empty() ? 0 : std::ranges::max(formulation.weights));
    const double largest_bound = formulation.cost * formulation.options.bound_factors.back() * largest_weight;

    for (DType dtype = shape_.dtype;; dtype = DType::float64) {
        TrainingRows rows{backend, ranks_.is_alone() ? make_rows(dtype) : nullptr, nullptr};
        if (kernel) rows.shard = std::make_unique<RowShard>(backend, *kernel, view_of(used_), formulation.order, dtype);
        const double largest = rows.whole ? rows.whole->largest_value() : ranks_.max_of(rows.shard->largest_value());
        // The curvature adds up four kernel values.
        require(largest < std::numeric_limits<double>::max() / 4,
                "the kernel's values overflow; scale the features, or lower gamma or degree");
        const auto too_coarse = [&](double amplitude) {
            // Values near float32's limit would overflow it, whatever they are multiplied by.
            return dtype == DType::float32 &&
                   (largest > 1e30 || swamps_float32(amplitude, formulation.options.tolerance));
        };
        if (!too_coarse(largest * largest_bound / formulation.options.largest_unit) && !too_coarse(solve(rows)))
            return dtype;
    }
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
