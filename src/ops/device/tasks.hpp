#pragma once

#include <variant>

#include "ops/density/density_tasks.hpp"
#include "ops/device/matrix_tasks.hpp"
#include "ops/linear/product_tasks.hpp"
#include "ops/linear/term_tasks.hpp"
#include "ops/neighbours/regression_tasks.hpp"
#include "ops/neighbours/scan_task.hpp"
#include "ops/neighbours/screen_tasks.hpp"
#include "ops/neighbours/tree_tasks.hpp"
#include "ops/net/net_tasks.hpp"
#include "ops/pairs/batch_tasks.hpp"
#include "ops/pairs/pair_tasks.hpp"
#include "ops/sparse_grid/basis_ops.hpp"
#include "ops/svm/svm_tasks.hpp"
#include "ops/svm/vote_tasks.hpp"

namespace mercer::tasks {

/// A task each of whose elements is the logarithm of a long sum, which a GPU divides among the lanes of a warp.
/// `log_sum` takes the terms first, first + step, ..., and `store` takes the result over all terms.
template <class Task>
concept LogSum = requires(const Task& task, Index i) { task.store(i, i, task.log_sum(i, i, i, i)); };

/// The same for a plain sum.
template <class Task>
concept Sum = requires(const Task& task, Index i) { task.store(i, i, task.sum(i, i, i, i)); };

/// A task whose elements are long loops, which would take so many registers that a GPU could run few at a time.
template <class Task>
concept Long = Task::is_long;

/// The threads that work on one row together. On a CPU that is one thread.
struct Solo {
    static constexpr Index member = 0;
    static constexpr Index size = 1;
    /// How many values a member should take at a time, for the compiler to vectorise.
    static constexpr Index lanes = 8;

    /// Waits for the other members, whose writes are then seen.
    MERCER_PORTABLE static void meet() {}
    /// Over the members.
    MERCER_PORTABLE static double sum(double value) { return value; }
    /// Bit m is the vote of member m, in a team of at most 32.
    MERCER_PORTABLE static std::uint32_t ballot(bool vote) { return vote ? 1 : 0; }
};

/// A task whose rows are each one piece of work, for a team of at most as many threads as its shape has columns.
template <class Task>
concept Teamwork = requires(const Task& task, Index row) { task.cooperate(row, Solo()); };

/// Any task. One that is listed here runs on every back end.
struct Any {
    template <class Task>
    Any(const Task& given) : task(given) {}

    std::variant<Fill, AddScaled, Magnitudes, PositiveParts, GatherRows, ScatterAddRows, Combine, CombineColumns,
                 ApplyRule, MapFeatures, AddPulledBack, MultiplyValues, AddLogSumsOfProducts, AddBatchSums<float>,
                 AddBatchSums<double>, AddBatchLogSums<float>, AddBatchLogSums<double>, AddBatchGradients<float>,
                 AddBatchGradients<double>, LeaveOneOut, NearestCentres, ToLuv, ToRgb, ApplyLink, ChooseClasses,
                 SparseForward, SparseGradient, PackRows, WriteDecisions, CountVotes, Elect, ScoreClasses,
                 CoupleClasses, AddSparseProducts, RecordHeldOut, RescaleDual, RowDots, DenseSlabSums, SparseSlabSums,
                 WeighRows, MeasureTerm, DifferentiateAlong, UpdateMultipliers, ToDirections, ClearNeighbours,
                 ScanBatch, SortNeighbours, BoundLevel, SearchTree, ScreenNorms, ScreenBounds, MeasurePassed,
                 EvaluateLocalMatrices, SubtractLocalProducts, SolveLocalMatrices, TransposeEntries,
                 SubtractSparseProduct, SubtractWideProduct>
        task;
};

}  // namespace mercer::tasks
