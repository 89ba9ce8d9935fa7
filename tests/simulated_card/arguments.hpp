#pragma once

#include <algorithm>
#include <functional>
#include <type_traits>

#include "ops/density/shift_ops.hpp"
#include "ops/device/tasks.hpp"
#include "ops/net/net_ops.hpp"
#include "ops/pairs/block_ops.hpp"
#include "ops/pairs/kernel_ops.hpp"
#include "ops/sparse_grid/basis_ops.hpp"
#include "simulated_card/memory.hpp"

// The GPU's memory that each kind of argument names. Whatever is not const counts as written.

namespace mercer::simulated {

template <class Plain>
void use(const Plain& /*value*/) {}

/// A pointer has no length, so it stands for its first byte.
template <class T>
void use(T* pointer) {
    if (pointer != nullptr) queue_use(pointer, 1, !std::is_const_v<T>);
}

template <class Void>
void use(BasicMatrixView<Void> view) {
    if (view.empty()) return;
    const Index down = (view.rows() - 1) * view.row_stride();
    const Index across = (view.cols() - 1) * view.col_stride();
    const Index first = std::min<Index>(down, 0) + std::min<Index>(across, 0);
    const Index size = size_of(view.dtype());
    queue_use(static_cast<const char*>(view.data()) + first * size, (std::abs(down) + std::abs(across) + 1) * size,
              !std::is_const_v<Void>);
}

template <class... Members>
void use_each(const Members&... members);

inline void use(const KernelPlan& plan) { use(plan.centre); }
inline void use(const PackedPoints& points) { use(static_cast<const void*>(points.coordinates.get())); }
inline void use(const RowChoice& rows) {
    if (rows.count > 0) use(rows.list);
}
inline void use(const TileLists& lists) { use_each(lists.starts, lists.tiles); }
inline void use(const WeightedPoints& side) { use_each(side.points, side.weights, side.sums); }
inline void use(const SparseLists& lists) { use_each(lists.starts, lists.from_zero); }
inline void use(const Climbers& climbers) { use_each(climbers.positions, climbers.masses); }
inline void use(const LuvImage& image) { use_each(image.l, image.u, image.v); }
inline void use(const PairSums& from) { use_each(from.sums, from.intercepts); }

/// Several threads predict with one layer, so the operators that write one say so themselves.
inline void use(const Layer& layer) { use_each(MatrixView(layer.weights), MatrixView(layer.biases)); }
inline void use(const Scoring& scoring) { use_each(scoring.labels, scoring.losses); }
inline void use(const PatternRun& run) {
    const auto& [hidden, activation, output] = run.layers;
    use_each(run.x, hidden.weights, hidden.biases, output.weights, output.biases, run.scoring);
}

inline void use(const DualBatch& batch) {
    if (batch.listed_count == 0) fail("a launch has no blocks, since no problem is listed");
    use_each(batch.listed, batch.layouts, batch.status, batch.bounds, batch.linear, batch.coefficients, batch.gradient,
             batch.scratch, batch.set, batch.set_rows, batch.moved_rows, batch.gradient_weights, batch.blocks);
}

inline void use(const tasks::Any& any) {
    const auto use_views = [](const auto& task) {
        if constexpr (requires { task.from; }) use(task.from);
        if constexpr (requires { task.to; }) use(task.to);
        if constexpr (requires { task.out; }) use(task.out);
        if constexpr (requires { task.rows; }) use(task.rows);
        if constexpr (requires { task.points; }) use(task.points);
        if constexpr (requires { task.sums; }) use(task.sums);
        if constexpr (requires { task.batch; }) use(task.batch);
    };
    std::visit(use_views, any.task);
}

template <class... Members>
void use_each(const Members&... members) {
    (use(members), ...);
}

/// Runs one of the CPU's operators as the GPU's. One that returns a value waits for the thread's work.
template <class Ops, class Result, class... Parameters>
Result launch(const Ops& cpu, Result (Ops::*method)(Parameters...) const,
              const std::type_identity_t<Parameters>&... arguments) {
    const OnGpu gpu;
    if (!gpu.is_nested()) {
        use_each(arguments...);
        if (!std::is_void_v<Result> && !std::is_same_v<Result, PackedPoints>) wait();
    }
    return std::invoke(method, cpu, arguments...);
}

template <class Ops>
class Forwarder : public Ops {
public:
    explicit Forwarder(const Ops& ops) : cpu(ops) {}

protected:
    const Ops& cpu;
};

/// CUDA refuses a launch of no blocks.
inline void require_blocks(Index count) {
    if (count == 0) fail("a launch has no blocks");
}

}  // namespace mercer::simulated
