#pragma once

#include <memory>

#include "ops/sparse_grid/basis_ops.hpp"
#include "ops/sparse_grid/basis_schedule.hpp"

// One thread's part of a product with a grid's functions, in float64. Slots are columns × plan->slots.

namespace mercer::cpu {

inline constexpr Index basis_tile_rows = 32;

struct CpuBasis final : PreparedBasis {
    CpuBasis(std::shared_ptr<const BasisPlan> given, BasisSchedule order)
        : plan(std::move(given)), schedule(std::move(order)) {}

    std::shared_ptr<const BasisPlan> plan;
    BasisSchedule schedule;
};

void evaluate_rows(const CpuBasis& basis, MatrixView packed, const double* slots, MutableMatrixView values);
void accumulate_rows(const CpuBasis& basis, MatrixView packed, MatrixView values, double* slots);

}  // namespace mercer::cpu
