#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "ops/kernel_ops.hpp"

namespace mercer {

/// Where one dual problem lies. Its variables stand for the rows of one segment, then for those of another.
struct DualLayout {
    Index offset = 0;  ///< Of its first variable in the batch's arrays.
    std::array<int, 2> segments = {};
    std::array<Range, 2> rows = {};

    MERCER_PORTABLE int variables() const { return static_cast<int>(rows[0].count + rows[1].count); }
    MERCER_PORTABLE int first_variable(int side) const { return side == 0 ? 0 : static_cast<int>(rows[0].count); }
    MERCER_PORTABLE Index row(int variable) const {
        return variable < rows[0].count ? rows[0].first + variable : rows[1].first + variable - rows[0].count;
    }
};

struct DualStatus {
    double highest = 0;  ///< The largest gradient among the variables that can rise; NaN if any gradient is not finite.
    double lowest = 0;   ///< The smallest among those that can fall.
    Index steps = 0;
    int set_size = 0;
    int moved = 0;  ///< How many variables the last operation listed as moved.
};

/// The solver's orders for one problem in one round.
struct Round {
    int problem = 0;
    int max_steps = 0;
    double highest = 0;
    double lowest = 0;
    double tolerance = 0;  ///< The violation at which the working set counts as solved.
};

/// The state of many dual problems, as pointers into a device's memory. Operations apply to those in `rounds`.
struct DualBatch {
    DType dtype = DType::float64;  ///< Of kernel values.
    int capacity = 0;              ///< Of a working set: a multiple of `capacity_unit`.
    int most_variables = 0;        ///< In any one problem.
    const Round* rounds = nullptr;
    int round_count = 0;

    // One per problem.
    const DualLayout* layouts = nullptr;
    DualStatus* status = nullptr;

    // One per variable.
    const double* bounds = nullptr;
    double* coefficients = nullptr;
    double* gradient = nullptr;
    std::int16_t* bins = nullptr;  ///< Scratch for `select`.

    // `capacity` per problem.
    int* set = nullptr;  ///< The working set's variables, newest first.
    Index* set_rows = nullptr;
    Index* moved_rows = nullptr;
    double* gradient_weights = nullptr;  ///< Minus the change in each moved row's coefficient.

    /// `capacity`² per problem: the kernel values within the working set.
    void* blocks = nullptr;

    static constexpr int capacity_unit = 32;

    MERCER_PORTABLE Index list_offset(int problem) const { return Index{problem} * capacity; }
    template <class T>
    MERCER_PORTABLE T* block(int problem) const {
        return static_cast<T*>(blocks) + list_offset(problem) * capacity;
    }
};

/// Supplies a batch's kernel values. `rounds` is the host's copy of `batch.rounds`.
class KernelValues {
public:
    virtual ~KernelValues() = default;

    /// block(a, b) = k(set_rows[a], set_rows[b]).
    virtual void fill_blocks(const DualBatch& batch, std::span<const Round> rounds) = 0;
    /// gradient[v] += Σ_m gradient_weights[m] k(moved_rows[m], row of v).
    virtual void update_gradient(const DualBatch& batch, std::span<const Round> rounds) = 0;
};

/// The training rows on the device, and how their kernel is evaluated.
struct KernelSource {
    KernelPlan plan;
    MatrixView points;
    std::span<const Range> segments;
    /// To be called during long runs of kernel values, on the caller's thread. It may throw to stop them.
    std::function<void()> poll = [] {};
};

/// The size of a batch, from which a back end tells what storing its kernel values takes.
struct BatchShape {
    DType dtype = DType::float64;
    Index dims = 0;
    Index capacity = 0;
    Index problems = 0;
    Index variables = 0;  ///< Over all problems.
    Index rows = 0;       ///< Distinct ones.
};

/// The steps of the working-set method, each for a whole batch. Their scalar rules are in math/smo_rules.hpp.
class SmoOps {
public:
    virtual ~SmoOps() = default;

    /// The working-set size that solves fastest here.
    virtual int preferred_capacity(Index problems) const = 0;
    /// How many of a batch's problems to advance together.
    virtual Index problems_per_wave(const BatchShape& shape) const = 0;
    /// Whether storing kernel values beats computing them again.
    virtual bool storing_pays(const BatchShape& shape) const = 0;
    /// The least memory that `store_values` can work with.
    virtual double bytes_to_store(const BatchShape& shape) const = 0;
    /// Kernel values shared by all the problems, in at most `budget` bytes. `layouts` is on the host.
    virtual std::unique_ptr<KernelValues> store_values(const KernelSource& source, std::span<const DualLayout> layouts,
                                                       int capacity, Index budget) const = 0;

    /// Sets `highest` and `lowest` in each status.
    virtual void measure(const DualBatch& batch) const = 0;
    /// Chooses the working set: the whole problem if it fits. Otherwise up to half the places go to the newest
    /// free members of the last set, and the rest to the variables that violate optimality most.
    virtual void select(const DualBatch& batch) const = 0;
    /// Runs SMO with second-order pair selection within the working set, and lists what moved.
    virtual void optimise(const DualBatch& batch) const = 0;
    /// Lists the variables v ≡ `piece` (mod `pieces`) as having moved from 0 to their present values.
    virtual void list_coefficients(const DualBatch& batch, int piece, int pieces) const = 0;
};

}  // namespace mercer
