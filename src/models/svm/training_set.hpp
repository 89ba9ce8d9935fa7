#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "core/context_impl.hpp"
#include "models/svm/formulations.hpp"
#include "ops/svm/row_shard.hpp"

namespace mercer {

/// Coefficients cancel in the gradient, and the rounding of kernel values does not: it adds up to about
/// rounding × amplitude. Where that would swamp the tolerance in float32, the fit moves to float64.
constexpr bool swamps_float32(double amplitude, double tolerance) { return 0x1p-23 * amplitude > tolerance; }

/// A formulation's machines on each of some folds: problem f × machines + m is machine m on fold f.
class FoldProblems final : public DualProblems {
public:
    using Taker = std::function<void(const SolvedWave&)>;

    /// Each fold is a weight for every row of the formulation.
    FoldProblems(const Formulation& formulation, std::span<const std::vector<double>> folds, Taker taker)
        : formulation_(formulation), folds_(folds), taker_(std::move(taker)) {}

    /// The largest amplitude among the solutions so far, in their units.
    double largest_amplitude() const { return largest_amplitude_; }

    Index count() const override { return std::ssize(folds_) * machines(); }
    std::array<int, 2> segments(Index problem) const override { return formulation_.machines[problem % machines()]; }
    void describe(Index problem, const DualTerms& terms) const override {
        formulation_.describe(problem % machines(), folds_[problem / machines()], terms);
    }
    void take(const SolvedWave& wave) override;

private:
    Index machines() const { return std::ssize(formulation_.machines); }

    const Formulation& formulation_;
    std::span<const std::vector<double>> folds_;
    Taker taker_;
    double largest_amplitude_ = 0;
};

/// This rank's rows on its device, in a formulation's order.
struct TrainingRows {
    const Backend& backend;
    std::unique_ptr<KernelRows> whole;  ///< Null if other ranks have rows too.
    std::unique_ptr<RowShard> shard;    ///< Null for precomputed rows.
    double largest_value = 0;           ///< Over all the ranks.
};

/// This rank's rows of a fit, checked and in the form that trains fastest.
class TrainingSet {
public:
    TrainingSet(const Communicator& ranks, const Samples& x);

    Index rows() const { return given_.rows(); }
    const ShardedShape& shape() const { return shape_; }
    /// The work of this many fits, whose steps may be on `with_rounded_rows`.
    Workload workload(double fits, bool may_round) const;
    /// The kernel that `options.kernel` stands for; none for precomputed rows.
    std::optional<Kernel> kernel(const Context& context, const std::optional<Kernel>& option) const;

    /// Calls `solve`, which returns the `largest_amplitude` that it met, with the rows in the formulation's order.
    /// It is called again in float64 if float32 proves too coarse. Returns the precision that served.
    DType with_rows(const Backend& backend, const std::optional<Kernel>& kernel, const Formulation& formulation,
                    const std::function<double(const TrainingRows&)>& solve) const;

    /// Where float64 is slow, calls `solve` with float64 rows rounded to float32, if those can bring a solution near,
    /// and with the tolerance to aim at.
    void with_rounded_rows(const Backend& backend, const std::optional<Kernel>& kernel, const Formulation& formulation,
                           const std::function<void(const TrainingRows&, double tolerance)>& solve) const;

    /// These rows, as a model keeps them, followed by those that the next ranks give.
    Support support(const Backend& backend, const std::optional<Kernel>& kernel, std::vector<Index> rows,
                    DType dtype) const;
    void add_to(Fingerprint& fingerprint, const Backend& backend) const;

private:
    TrainingRows rows_in(DType dtype, const Backend& backend, const std::optional<Kernel>& kernel,
                         const Formulation& formulation, const Samples& x) const;
    /// The amplitude of one coefficient at the largest bound, in the formulation's unit.
    double least_amplitude(const TrainingRows& rows, const Formulation& formulation) const;

    const Communicator& ranks_;
    ShardedShape shape_;
    Samples given_;
    Matrix densified_;
    Samples used_;
};

/// The formulation's weights, with 0 outside `training_rows`, which number the rows as they were given.
std::vector<double> fold_weights(const Formulation& formulation, std::span<const Index> training_rows);

}  // namespace mercer
