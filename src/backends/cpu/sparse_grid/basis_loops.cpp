// A tile of rows stays in the first-level cache while the whole grid passes. The products are vector loops over the
// tile; the speed is bound by the scalar read or update of a slot that follows each.

#include "backends/cpu/sparse_grid/basis_loops.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "backends/cpu/device/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/sparse_grid/basis_loops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

constexpr int tile = basis_tile_rows;
/// Neighbouring rows often update one slot, and would wait for each other. So this many subspaces take turns.
constexpr int batch_size = 8;

/// For each row of a tile: a factor and its cell, a product and its key, or a function and its slot.
struct alignas(64) Terms {
    std::array<double, tile> values;
    std::array<std::uint32_t, tile> places;
};
using Batch = std::span<const Terms>;

HWY_INLINE void extend(const Terms& product, const Terms& factor, int bits, std::uint32_t offset, Terms& out) {
#pragma omp simd
    for (int r = 0; r < tile; ++r) out.values[r] = product.values[r] * factor.values[r];
#pragma omp simd
    for (int r = 0; r < tile; ++r) out.places[r] = (product.places[r] << bits) + factor.places[r] + offset;
}

class Tile {
public:
    explicit Tile(const CpuBasis& basis) : plan_(*basis.plan), schedule_(basis.schedule), x_(plan_.features * tile) {}

    /// Rows that fill up the last tile have the scale 0.
    void load(MatrixView packed, Range rows) {
        const auto copy = [&](Index k, double* to) {
            if (packed.dtype() == DType::float32) {
                std::copy_n(&packed.at<float>(k, rows.first), rows.count, to);
            } else {
                std::copy_n(&packed.at<double>(k, rows.first), rows.count, to);
            }
        };
        for (Index k = 0; k < plan_.features; ++k) copy(k, &x_[k * tile]);
        start_.values.fill(0);
        copy(plan_.features, start_.values.data());
        if (plan_.form != BasisForm::by_subspace || plan_.basis != GridBasis::hat) return;
        for (Index r = 0; r < rows.count; ++r)
            start_.values[r] *= level_one_product(plan_.basis, packed, rows.first + r);
    }

    /// Calls `use(batch)` until every subspace has been in one.
    template <class Use>
    HWY_INLINE void for_each_batch(const Use& use) {
        const auto nowhere = static_cast<std::int32_t>(plan_.slots - 1);
        int filled = 0;
        for (const BasisSchedule::Group& group : schedule_.groups) {
            fill_table(group.factors);
            for (int f = group.families.first; f < group.families.end; ++f) {
                const BasisSchedule::Run family = schedule_.families[f];
                const Terms& shared = shared_product(schedule_.visits[family.first]);
                for (int v = family.first; v < family.end; ++v) {
                    const BasisSchedule::Visit visit = schedule_.visits[v];
                    Terms& terms = batch_[filled];
                    extend(shared, table_[visit.last.entry], visit.last.bits, visit.listed > 0 ? 0 : visit.first_slot,
                           terms);
                    if (visit.listed > 0) {
                        for (auto& place : terms.places) place = find_slot(visit, plan_.keys.data(), place, nowhere);
                    }
                    filled = (filled + 1) % batch_size;
                    if (filled == 0) use(Batch(batch_));
                }
            }
        }
        if (filled > 0) use(Batch(batch_.data(), filled));
    }

    /// One point's function at each row.
    HWY_INLINE std::array<double, tile> function_of(Index point) const {
        std::array<double, tile> values = start_.values;
        for (Index k = 0; k < plan_.features; ++k) {
            const double slope = plan_.slopes[k * plan_.points() + point];
            const double shift = plan_.shifts[k * plan_.points() + point];
            const double* x = &x_[k * tile];
#pragma omp simd
            for (int r = 0; r < tile; ++r) values[r] *= tent(slope, shift, x[r]);
        }
        return values;
    }

private:
    template <GridBasis Basis>
    void fill_entry(BasisFactor factor, Terms& entry) const {
        const double* x = &x_[factor.feature * tile];
        for (int r = 0; r < tile; ++r) {
            const Located<double> found = locate(Basis, factor.level, x[r]);
            entry.values[r] = found.value;
            entry.places[r] = found.cell;
        }
    }

    void fill_table(BasisSchedule::Run factors) {
        const auto fill = plan_.basis == GridBasis::hat        ? &Tile::fill_entry<GridBasis::hat>
                          : plan_.basis == GridBasis::modified ? &Tile::fill_entry<GridBasis::modified>
                                                               : &Tile::fill_entry<GridBasis::boundary>;
        for (int f = factors.first; f < factors.end; ++f)
            (this->*fill)(schedule_.factors[f], table_[f - factors.first]);
    }

    HWY_INLINE const Terms& shared_product(const BasisSchedule::Visit& visit) {
        const Terms* product = &start_;
        for (int s = visit.first_step; s < visit.first_step + visit.steps; ++s) {
            extend(*product, table_[schedule_.steps[s].entry], schedule_.steps[s].bits, 0, shared_);
            product = &shared_;
        }
        return *product;
    }

    Terms start_{};
    Terms shared_{};
    std::array<Terms, batch_size> batch_;
    std::array<Terms, BasisSchedule::most_table_entries> table_;
    const BasisPlan& plan_;
    const BasisSchedule& schedule_;
    std::vector<double> x_;
};

HWY_INLINE void read_slots(Batch batch, const double* __restrict slots, double* __restrict sums) {
    for (int r = 0; r < tile; ++r) {
        double sum = sums[r];
        for (const Terms& terms : batch) sum += terms.values[r] * slots[terms.places[r]];
        sums[r] = sum;
    }
}

HWY_INLINE void update_slots(Batch batch, const double* __restrict weights, double* __restrict slots) {
    for (int r = 0; r < tile; ++r) {
        for (const Terms& terms : batch) slots[terms.places[r]] += terms.values[r] * weights[r];
    }
}

void evaluate_here(const CpuBasis& basis, MatrixView packed, const double* slots, MutableMatrixView values) {
    const BasisPlan& plan = *basis.plan;
    const Index columns = values.cols();
    Tile rows(basis);
    std::vector<double> sums(columns * tile);
    for (Index first = 0; first < packed.cols(); first += tile) {
        const Range range = piece_at(first, tile, packed.cols());
        rows.load(packed, range);
        std::ranges::fill(sums, 0);
        if (plan.form == BasisForm::by_subspace) {
            rows.for_each_batch([&](Batch batch) HWY_ATTR __attribute__((always_inline)) {
                for (Index c = 0; c < columns; ++c) read_slots(batch, slots + c * plan.slots, &sums[c * tile]);
            });
        } else {
            for (Index point = 0; point < plan.points(); ++point) {
                const std::array function = rows.function_of(point);
                for (Index c = 0; c < columns; ++c) {
                    const double coefficient = slots[c * plan.slots + point];
                    for (int r = 0; r < tile; ++r) sums[c * tile + r] += coefficient * function[r];
                }
            }
        }
        for (Index r = 0; r < range.count; ++r) {
            for (Index c = 0; c < columns; ++c) {
                if (values.dtype() == DType::float32) {
                    values.at<float>(first + r, c) = static_cast<float>(sums[c * tile + r]);
                } else {
                    values.at<double>(first + r, c) = sums[c * tile + r];
                }
            }
        }
    }
}

void accumulate_here(const CpuBasis& basis, MatrixView packed, MatrixView values, double* slots) {
    const BasisPlan& plan = *basis.plan;
    const Index columns = values.cols();
    Tile rows(basis);
    std::vector<double> weights(columns * tile);
    for (Index first = 0; first < packed.cols(); first += tile) {
        const Range range = piece_at(first, tile, packed.cols());
        rows.load(packed, range);
        for (Index r = 0; r < range.count; ++r) {
            for (Index c = 0; c < columns; ++c) weights[c * tile + r] = values(first + r, c);
        }
        if (plan.form == BasisForm::by_subspace) {
            rows.for_each_batch([&](Batch batch) HWY_ATTR __attribute__((always_inline)) {
                for (Index c = 0; c < columns; ++c) update_slots(batch, &weights[c * tile], slots + c * plan.slots);
            });
            continue;
        }
        for (Index point = 0; point < plan.points(); ++point) {
            const std::array function = rows.function_of(point);
            for (Index c = 0; c < columns; ++c) {
                double sum = 0;
#pragma omp simd reduction(+ : sum)
                for (int r = 0; r < tile; ++r) sum += weights[c * tile + r] * function[r];
                slots[c * plan.slots + point] += sum;
            }
        }
    }
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {

HWY_EXPORT(evaluate_here);
HWY_EXPORT(accumulate_here);

void evaluate_rows(const CpuBasis& basis, MatrixView packed, const double* slots, MutableMatrixView values) {
    HWY_DYNAMIC_DISPATCH(evaluate_here)(basis, packed, slots, values);
}

void accumulate_rows(const CpuBasis& basis, MatrixView packed, MatrixView values, double* slots) {
    HWY_DYNAMIC_DISPATCH(accumulate_here)(basis, packed, values, slots);
}

}  // namespace mercer::cpu
#endif
