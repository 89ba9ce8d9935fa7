#include "ops/sparse_grid/basis_ops.hpp"

#include <algorithm>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/sparse_grid/basis_loops.hpp"
#include "core/parallel.hpp"

namespace mercer::cpu {
namespace {

/// The fewest rows that are worth a thread.
Index least_rows(const BasisPlan& plan) {
    constexpr double least_operations = 1e6;
    return round_up(1 + static_cast<Index>(least_operations / plan.operations_per_row), basis_tile_rows);
}

class CpuBasisOps final : public BasisOps {
public:
    CpuBasisOps(int threads, Index budget) : threads_(threads), budget_(budget) {}

    std::shared_ptr<const PreparedBasis> prepare(std::shared_ptr<const BasisPlan> plan,
                                                 DType /*dtype*/) const override {
        std::vector<const Subspace*> all;
        all.reserve(plan->subspaces.size());
        for (const Subspace& subspace : plan->subspaces) all.push_back(&subspace);
        return std::make_shared<const CpuBasis>(std::move(plan), BasisSchedule(all, std::ssize(all)));
    }

    void evaluate(const PreparedBasis& basis, MatrixView packed, MatrixView coefficients,
                  MutableMatrixView values) const override {
        const auto& prepared = static_cast<const CpuBasis&>(basis);
        const BasisPlan& plan = *prepared.plan;
        std::vector<double> slots(values.cols() * plan.slots);
        for (Index p = 0; p < plan.points(); ++p) {
            for (Index c = 0; c < values.cols(); ++c)
                slots[c * plan.slots + plan.slot_of_point[p]] = plan.gains[p] * coefficients(p, c);
        }
        parallel_ranges(threads_, values.rows(), least_rows(plan), [&](Range rows) {
            evaluate_rows(prepared, packed.col_range(rows.first, rows.count), slots.data(),
                          values.row_range(rows.first, rows.count));
        });
    }

    void accumulate(const PreparedBasis& basis, MatrixView packed, MatrixView values, double factor,
                    MutableMatrixView sums) const override {
        const auto& prepared = static_cast<const CpuBasis&>(basis);
        const BasisPlan& plan = *prepared.plan;
        // Each part of the rows has slots of its own, and the parts are added in order.
        const Index size = values.cols() * plan.slots;
        const Index most_parts = std::clamp<Index>(budget_ / 4 / (size * size_of(DType::float64)), 1, threads_);
        const Index grain = std::max(least_rows(plan), divide_up(values.rows(), most_parts));
        std::vector<std::vector<double>> parts(divide_up(values.rows(), grain));
        parallel_ranges(threads_, values.rows(), grain, [&](Range rows) {
            std::vector<double>& slots = parts[rows.first / grain];
            slots.resize(size);
            accumulate_rows(prepared, packed.col_range(rows.first, rows.count),
                            values.row_range(rows.first, rows.count), slots.data());
        });
        parallel_ranges(threads_, plan.points(), rows_per_task(values.cols()), [&](Range points) {
            for (Index p = points.first; p < points.end(); ++p) {
                for (Index c = 0; c < values.cols(); ++c) {
                    double sum = 0;
                    for (const std::vector<double>& slots : parts) sum += slots[c * plan.slots + plan.slot_of_point[p]];
                    sums.at<double>(p, c) += factor * plan.gains[p] * sum;
                }
            }
        });
    }

private:
    int threads_;
    Index budget_;
};

}  // namespace

std::shared_ptr<const BasisOps> make_basis_ops(int threads, Index budget) {
    return std::make_shared<const CpuBasisOps>(threads, budget);
}

}  // namespace mercer::cpu
