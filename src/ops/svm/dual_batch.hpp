#pragma once

#include <array>
#include <cstdint>

#include "core/numeric.hpp"
#include "math/smo_rules.hpp"

// The state of the dual problems of solvers/smo/dual_solver.hpp, as it lies in a device's memory.

namespace mercer {

/// Where one dual problem lies. Its variables stand for the rows of one segment, then for those of another.
struct DualLayout {
    Index offset = 0;  ///< Of its first variable in the batch's arrays.
    std::array<int, 2> segments = {};
    std::array<Range, 2> rows = {};

    MERCER_PORTABLE int variables() const { return static_cast<int>(rows[0].count + rows[1].count); }
    MERCER_PORTABLE int first_variable(int side) const { return side == 0 ? 0 : static_cast<int>(rows[0].count); }
    MERCER_PORTABLE int side(int variable) const { return variable < rows[0].count ? 0 : 1; }
    MERCER_PORTABLE Index row(int variable) const {
        return variable < rows[0].count ? rows[0].first + variable : rows[1].first + variable - rows[0].count;
    }
    /// Whether both sides are the same rows, whose gradients then change alike.
    MERCER_PORTABLE bool has_twins() const { return segments[0] == segments[1]; }
    MERCER_PORTABLE int distinct_rows() const { return has_twins() ? first_variable(1) : variables(); }
};

/// How far one problem has got. Operators read it on the device, so the host can queue rounds without waiting.
struct DualStatus {
    /// Per group: the largest gradient among the variables that can rise, and the smallest among those that can fall.
    /// The first is NaN if any gradient is not finite.
    std::array<smo::Extremes, 2> extremes = {};
    double goal = 0;  ///< The violation at which the problem stops.
    Index steps = 0;
    Index most_steps = 0;
    int set_size = 0;
    int moved = 0;   ///< How many variables the last operation listed as moved.
    int active = 0;  ///< The size of the active set, from which the last selection chose.
    bool stalled = false;
    double gain = 0;  ///< By how much the last round lowered the objective, if the batch measures that.

    MERCER_PORTABLE double violation() const {
        return extremes[1].gap() > extremes[0].gap() ? extremes[1].gap() : extremes[0].gap();
    }
    MERCER_PORTABLE bool is_working() const { return violation() > goal && steps < most_steps && !stalled; }

    MERCER_PORTABLE smo::Run next_run(int variables, int capacity, double reduction) const {
        return smo::plan_run(violation(), goal, most_steps - steps, variables <= capacity, capacity, reduction);
    }
};

/// Sums over one problem's variables.
struct DualSums {
    double linear = 0;    ///< βᵀp.
    double gradient = 0;  ///< βᵀg.
    double squares = 0;   ///< βᵀβ.
    /// Per group: the free variables' gradients, and their number.
    std::array<double, 2> free_gradients = {};
    std::array<double, 2> free_counts = {};

    static constexpr int size = 7;

    MERCER_PORTABLE void include(double coefficient, double bound, double linear_term, double variable_gradient,
                                 int group) {
        linear += coefficient * linear_term;
        gradient += coefficient * variable_gradient;
        squares += coefficient * coefficient;
        for (int g = 0; g < 2; ++g) {
            if (g != group || !smo::is_free(coefficient, bound)) continue;
            free_gradients[g] += variable_gradient;
            free_counts[g] += 1;
        }
    }
};

/// Many problems, as pointers into a device's memory. Operations apply to those that are listed.
struct DualBatch {
    DType dtype = DType::float64;  ///< Of kernel values.
    int capacity = 0;              ///< Of a working set: a multiple of `capacity_unit`.
    int most_variables = 0;        ///< In any one problem.
    int groups = 1;                ///< 2 if each side keeps its own sum.
    smo::Pace pace = {};
    bool measures_gain = false;
    const int* listed = nullptr;
    int listed_count = 0;

    // One per problem.
    const DualLayout* layouts = nullptr;
    DualStatus* status = nullptr;

    // One per variable.
    double* bounds = nullptr;
    const double* linear = nullptr;
    double* coefficients = nullptr;
    double* gradient = nullptr;
    int* scratch = nullptr;  ///< For `select`.

    // `capacity` per problem.
    int* set = nullptr;  ///< The working set's variables, newest first.
    Index* set_rows = nullptr;
    Index* moved_rows = nullptr;
    double* gradient_weights = nullptr;  ///< Minus the change in each moved row's coefficient.

    /// `capacity`² per problem: the kernel values within the working set.
    void* blocks = nullptr;

    static constexpr int capacity_unit = 32;
    /// SMO takes no larger working set. A wider one is of a lone problem, and is often not full.
    static constexpr int smo_capacity = 1024;

    MERCER_PORTABLE bool is_wide() const { return capacity > smo_capacity; }
    MERCER_PORTABLE Index list_offset(int problem) const { return Index{problem} * capacity; }
    template <class T>
    MERCER_PORTABLE T* block(int problem) const {
        return static_cast<T*>(blocks) + list_offset(problem) * capacity;
    }
};

/// One listed problem's share of a batch.
struct DualView {
    MERCER_PORTABLE DualView(const DualBatch& whole, Index place)
        : batch(whole),
          index(batch.listed[place]),
          layout(batch.layouts[index]),
          status(batch.status[index]),
          list(batch.list_offset(index)),
          bounds(batch.bounds + layout.offset),
          linear(batch.linear + layout.offset),
          coefficients(batch.coefficients + layout.offset),
          gradient(batch.gradient + layout.offset) {}

    MERCER_PORTABLE int group(int variable) const { return batch.groups == 2 ? layout.side(variable) : 0; }
    MERCER_PORTABLE Range variables_in(int group) const {
        if (batch.groups == 1) return {0, layout.variables()};
        return {layout.first_variable(group), group == 0 ? layout.rows[0].count : layout.rows[1].count};
    }

    MERCER_PORTABLE void enter(int place, int variable) const {
        batch.set[list + place] = variable;
        batch.set_rows[list + place] = layout.row(variable);
    }
    MERCER_PORTABLE void list_move(int place, int variable, double change) const {
        batch.moved_rows[list + place] = layout.row(variable);
        batch.gradient_weights[list + place] = -change;
    }

    const DualBatch& batch;
    const int index;
    const DualLayout layout;
    DualStatus& status;
    const Index list;
    double* const bounds;
    const double* const linear;
    double* const coefficients;
    double* const gradient;
};

}  // namespace mercer
