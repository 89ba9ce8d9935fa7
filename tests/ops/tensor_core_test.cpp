// The bounds of math/product_errors.hpp, against tensor cores that are emulated bit for bit. The model is that of
// Khattak and Mikaitis, "Accurate Models of NVIDIA Tensor Cores". Turing's parameters are those of MMA-Sim.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <random>
#include <span>

#include "math/product_errors.hpp"
#include "mercer/kernel_sum.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

using Point = std::vector<double>;
using Values = std::span<const double>;

int half_exponent(double value) { return std::max(std::ilogb(value), -14); }

double to_half(double value) {
    const int last_place = half_exponent(value) - 10;
    return std::ldexp(std::nearbyint(std::ldexp(value, -last_place)), last_place);
}

double truncated(double value, int last_place) {
    return std::ldexp(std::trunc(std::ldexp(value, -last_place)), last_place);
}

/// sum + <a, b>, as instructions over 16 coordinates give it. A product's exponent is the sum of its factors'.
double accumulate(TensorCore core, double sum, Values a, Values b) {
    for (std::size_t first = 0; first < a.size(); first += core.block) {
        const std::size_t end = std::min(first + core.block, a.size());
        int exponent = std::max(std::ilogb(sum), -200);
        for (std::size_t k = first; k < end; ++k) {
            if (a[k] * b[k] != 0) exponent = std::max(exponent, half_exponent(a[k]) + half_exponent(b[k]));
        }
        double total = truncated(sum, exponent - core.kept_bits);
        for (std::size_t k = first; k < end; ++k) total += truncated(a[k] * b[k], exponent - core.kept_bits);
        sum = total == 0 ? 0 : truncated(total, std::ilogb(total) - 23);
    }
    return sum;
}

struct Split {
    Split(Values point, SplitGrid grid) {
        for (std::size_t first = 0; first < point.size(); first += SplitGrid::chunk_dims) {
            const Values chunk =
                point.subspan(first, std::min<std::size_t>(SplitGrid::chunk_dims, point.size() - first));
            const double step = grid.step(std::inner_product(chunk.begin(), chunk.end(), chunk.begin(), 0.0));
            for (const double value : chunk) {
                high.push_back(to_half(SplitGrid::nearest(value, step)));
                low.push_back(to_half(static_cast<float>(value - high.back())));
                stored.push_back(high.back() + low.back());
            }
        }
        high.resize(round_up(std::ssize(high), 16));
        low.resize(high.size());
    }

    Point high;
    Point low;
    Point stored;
};

struct Engine {
    TensorCore core;
    bool one_sum;  ///< Hopper's own engine adds the large terms to the small. The general one has a sum for each.
    bool four_products = false;

    float product(const Split& a, const Split& b) const {
        float total = 0;
        for (std::size_t chunk = 0; chunk < a.high.size(); chunk += SplitGrid::chunk_dims) {
            const std::size_t end = std::min<std::size_t>(chunk + SplitGrid::chunk_dims, a.high.size());
            const auto add = [&](double& sum, const Point& x, const Point& y, std::size_t first) {
                sum = accumulate(core, sum, Values(x).subspan(first, 16), Values(y).subspan(first, 16));
            };
            double small = 0;
            for (std::size_t k = chunk; k < end; k += 16) {
                if (four_products && !one_sum) add(small, a.low, b.low, k);
                add(small, a.low, b.high, k);
                add(small, a.high, b.low, k);
                if (four_products && one_sum) add(small, a.low, b.low, k);
            }
            double large = one_sum ? small : 0;
            for (std::size_t k = one_sum ? chunk + 16 : chunk; k < end; k += 16) add(large, a.high, b.high, k);
            if (one_sum) add(large, a.high, b.high, chunk);
            total += static_cast<float>(one_sum ? large : large + small);
        }
        return total;
    }

    /// Of s, over n_a + n_b, in units of float32's epsilon.
    double error(SplitGrid grid, const Point& x, const Point& y) const {
        const Split a(x, grid);
        const Split b(y, grid);
        const auto dot = [](const Split& u, const Split& v) {
            return std::inner_product(u.stored.begin(), u.stored.end(), v.stored.begin(), 0.0);
        };
        const double norms = (dot(a, a) + dot(b, b)) / 2;
        double error = product(a, b) - dot(a, b);
        if (four_products) {
            const float rounded = static_cast<float>(dot(a, a) / 2) + static_cast<float>(dot(b, b) / 2);
            error -= rounded - norms;
        }
        return std::abs(error) / norms / 0x1p-23;
    }
};

/// Looks for the pair of points with the largest error. One feature holds most of the norm, the others are equal or
/// random, and the second point is near the first. It climbs from the worst of many starts.
class Search {
public:
    Search(Index dims, std::function<double(const Point&, const Point&)> error)
        : dims_(dims), error_(std::move(error)) {}

    double worst() {
        Shape best{};
        double largest = 0;
        for (int trial = 0; trial < 1200; ++trial) {
            Shape shape = best;
            for (double& entry : shape) {
                if (trial < 600)
                    entry = uniform_(random_);
                else if (uniform_(random_) < 0.4)
                    entry = std::clamp(entry + 0.2 * std::pow(uniform_(random_) - 0.5, 3), 0.0, 1.0);
            }
            if (const double error = error_of(shape); error > largest) {
                largest = error;
                best = shape;
            }
        }
        return largest;
    }

private:
    /// The norm, the large feature and its place, how much the others vary, and how far the second point lies.
    using Shape = std::array<double, 5>;

    double error_of(const Shape& shape) const {
        std::mt19937 noise(1);
        std::normal_distribution<double> normal;
        Point a(dims_);
        for (double& value : a) value = 1 + std::pow(shape[3], 4) * normal(noise);
        a[std::lround(shape[2] * static_cast<double>(dims_ - 1))] = std::pow(4000, shape[1]);
        const double factor = (2 + 2 * shape[0]) / std::sqrt(std::inner_product(a.begin(), a.end(), a.begin(), 0.0));
        Point b(dims_);
        std::uniform_real_distribution<double> dither(-0x1p-7, 0x1p-7);
        for (Index k = 0; k < dims_; ++k) {
            a[k] = a[k] * factor + dither(noise);
            b[k] = a[k] + 0.3 * std::pow(shape[4], 8) * normal(noise);
        }
        return error_(a, b);
    }

    Index dims_;
    std::function<double(const Point&, const Point&)> error_;
    std::mt19937 random_{0};
    std::uniform_real_distribution<double> uniform_;
};

double worst_error(const Engine& engine, SplitGrid grid, Index dims) {
    return Search(dims, [&](const Point& a, const Point& b) { return engine.error(grid, a, b); }).worst();
}

/// Turing's instruction ends a block after 8 products on any GPU.
constexpr TensorCore turing_code_on_hopper{ampere_core.block, hopper_core.kept_bits};

constexpr std::array<Index, 7> dimensions = {3, 8, 16, 33, 64, 128, 300};

TEST(TensorCores, ThreeProductsKeepTheirBound) {
    // The general engine has Ampere's grid and bound on any GPU.
    for (const auto& [engine, planned] : {std::pair(Engine{ampere_core, false}, ampere_core),
                                          {{turing_code_on_hopper, false}, ampere_core},
                                          {{hopper_core, false}, ampere_core},
                                          {{hopper_core, true}, hopper_core}}) {
        for (const Index dims : dimensions) {
            const double worst = worst_error(engine, SplitGrid::for_three_products(planned), dims);
            EXPECT_LE(worst, three_product_error(planned, dims))
                << dims << " dimensions, blocks of " << engine.core.block;
            EXPECT_GE(worst, three_product_error(planned, dims) / 5) << "the search has lost its way";
        }
    }
}

TEST(TensorCores, FourProductsKeepTheirBound) {
    for (const Engine engine : {Engine{ampere_core, false, true},
                                {turing_code_on_hopper, false, true},
                                {hopper_core, false, true},
                                {hopper_core, true, true}}) {
        for (const Index dims : dimensions) {
            EXPECT_LE(worst_error(engine, SplitGrid::for_four_products(), dims), four_product_error(dims))
                << dims << " dimensions, blocks of " << engine.core.block;
        }
    }
}

TEST(TensorCores, WithoutTheGridTheSearchBreaksTheBound) {
    for (const Engine engine : {Engine{ampere_core, false}, {hopper_core, true}}) {
        EXPECT_GT(worst_error(engine, SplitGrid::none(), 64), three_product_error(engine.core, 64));
    }
}

using RealTensorCores = BackendTest;

TEST_P(RealTensorCores, AreWhatTheEmulationSays) {
    // With the longest row between 2^11 and 2^12, the linear kernel packs the points as they are.
    constexpr Index rows = 40;
    constexpr Index dims = 100;
    const Matrix noise = normal(DType::float32, rows, dims, 1, 4, 3);
    const Matrix points =
        generate(DType::float32, rows, dims, [&](Index i, Index k) { return noise(i, k) + (k == i ? 3000 : 0); });
    const Matrix values = kernel_matrix(context(), points, Matrix::copy_of(points), Kernel::linear());
    std::vector<Split> split;
    for (Index i = 0; i < rows; ++i) {
        Point point(dims);
        for (Index k = 0; k < dims; ++k) point[k] = points(i, k);
        split.emplace_back(point, SplitGrid::none());
    }
    std::vector<Index> differing;
    for (const Engine engine :
         {Engine{ampere_core, false}, {turing_code_on_hopper, false}, {hopper_core, false}, {hopper_core, true}}) {
        Index& count = differing.emplace_back(0);
        for (Index e = 0; e < rows * rows; ++e)
            count += engine.product(split[e / rows], split[e % rows]) != values(e / rows, e % rows) ? 1 : 0;
    }
    EXPECT_THAT(differing, testing::Contains(0).Times(1));
}

INSTANTIATE_TEST_SUITE_P(, RealTensorCores, testing::Values("cuda", "cuda_general"), backend_name);

}  // namespace
}  // namespace mercer::test
