#include "ops/density/density_ops.hpp"

#include <cmath>
#include <numeric>

#include "backends/cpu/device/operators.hpp"
#include "backends/cpu/device/simd_targets.hpp"
#include "core/parallel.hpp"
#include "math/density_rules.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/density/density_ops.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace mercer::cpu::HWY_NAMESPACE {

template <int Order>
double hermite_row(const double* values, Index count, Index row, double inverse_scale) {
    const double centre = values[row];
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = row + 1; i < count; ++i) {
        const double z = (values[i] - centre) * inverse_scale;
        sum += hermite_function<Order>(z * z);
    }
    return sum;
}

double hermite_row_here(const double* values, Index count, Index row, double scale, int order) {
    return order == 4 ? hermite_row<4>(values, count, row, 1 / scale) : hermite_row<6>(values, count, row, 1 / scale);
}

}  // namespace mercer::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace mercer::cpu {
namespace {

HWY_EXPORT(hermite_row_here);

class CpuDensityOps final : public DensityOps {
public:
    explicit CpuDensityOps(int threads) : threads_(threads) {}

    std::vector<Index> take_logarithms(MatrixView sums, double least, double offset, double* logs) const override {
        std::vector<Index> too_small;
        for (Index j = 0; j < sums.rows(); ++j) {
            if (sums(j, 0) < least) too_small.push_back(j);
            logs[j] = sums(j, 0) < least ? offset : offset + std::log(sums(j, 0));
        }
        return too_small;
    }

    double hermite_sum(const double* values, Index count, Range rows, double scale, int order) const override {
        std::vector<double> sums(rows.count);
        parallel_ranges(threads_, rows.count, rows_per_task(count), [&](Range piece) {
            for (Index r = piece.first; r < piece.end(); ++r) {
                sums[r] = HWY_DYNAMIC_DISPATCH(hermite_row_here)(values, count, rows.first + r, scale, order);
            }
        });
        return std::accumulate(sums.begin(), sums.end(), 0.0);
    }

private:
    int threads_;
};

}  // namespace

std::shared_ptr<const DensityOps> make_density_ops(int threads) {
    return std::make_shared<const CpuDensityOps>(threads);
}

}  // namespace mercer::cpu
#endif
