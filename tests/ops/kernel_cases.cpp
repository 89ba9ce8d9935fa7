#include "ops/kernel_cases.hpp"

#include <fmt/core.h>

#include <cmath>

#include "support/arrays.hpp"

namespace mercer::test {
namespace {

using Cases = std::vector<KernelCase>;

struct Shape {
    Index targets;
    Index sources;
    Index dims;
    Index columns = 1;
};

/// Points N(offset, size² I / d) and normal weights.
KernelCase random_case(std::string name, const ReferenceKernel& kernel, Shape shape, double size = 1,
                       double offset = 0) {
    return {std::move(name), [=](DType dtype) -> KernelInput {
                const double deviation = size / std::sqrt(shape.dims);
                return {kernel, normal(dtype, shape.targets, shape.dims, 1, deviation, offset),
                        normal(dtype, shape.sources, shape.dims, 2, deviation, offset),
                        normal(dtype, shape.sources, shape.columns, 3), shape.targets > 50};
            }};
}

KernelCase with_itself(std::string name, const ReferenceKernel& kernel, const std::function<Matrix(DType)>& make) {
    return {std::move(name), [=](DType dtype) -> KernelInput {
                const Matrix points = make(dtype);
                return {kernel, points, points, generate(dtype, points.rows(), 1, [](Index, Index) { return 1; })};
            }};
}

void add_shapes(Cases& cases) {
    for (const Index dims : {1, 3, 5, 16, 17, 33, 64, 65, 130, 784}) {
        const Shape shape{dims > 20 ? 70 : 397, 135, dims};
        cases.push_back(random_case(fmt::format("gaussian_d{}", dims), gaussian(0.9), shape));
        cases.push_back(random_case(fmt::format("gaussian_far_targets_d{}", dims), gaussian(0.22), shape));
        cases.push_back(random_case(fmt::format("linear_d{}", dims), linear(), shape));
    }
    for (const Index columns : {2, 8, 9, 16, 17, 35, 64, 65, 129, 256, 273}) {
        cases.push_back(random_case(fmt::format("columns_{}", columns), gaussian(1), {200, 300, 8, columns}));
    }
    for (const Index dims : {3, 70}) {
        const Shape shape{150, 210, dims, 11};
        for (const ReferenceKernel& kernel : {gaussian(1), gaussian(0.2), matern(1, 1.5), polynomial(3, 0.7, -1)}) {
            cases.push_back(random_case(fmt::format("100_columns_{}_d{}", kernel.kernel.to_string(), dims), kernel,
                                        {150, 210, dims, 100}));
        }
        cases.push_back(random_case(fmt::format("columns_wide_d{}", dims), gaussian(1), shape));
        cases.push_back(random_case(fmt::format("columns_narrow_d{}", dims), gaussian(0.2), shape));
        cases.push_back(random_case(fmt::format("columns_polynomial_d{}", dims), polynomial(3, 0.7, 1), shape));
        cases.push_back(random_case(fmt::format("columns_sigmoid_d{}", dims), sigmoid(0.5, -0.2), shape));
    }
    // Each column's weights lie on one class, and the targets far from most of the classes.
    cases.push_back({"columns_of_far_classes", [](DType dtype) -> KernelInput {
                         return {
                             gaussian(1), normal(dtype, 70, 1, 1, 0.01),
                             generate(dtype, 200, 1, [](Index i, Index) { return 0.5 * static_cast<double>(i % 20); }),
                             generate(dtype, 200, 20, [](Index i, Index r) { return i % 20 == r ? 1 : 0; })};
                     }});
    cases.push_back(random_case("one_of_each", gaussian(1), {1, 1, 4}));
    cases.push_back(random_case("one_target", gaussian(1), {1, 5000, 4}));
    cases.push_back(random_case("one_source", gaussian(1), {5000, 1, 4}));
    cases.push_back(random_case("no_targets", gaussian(1), {0, 7, 4}));
    cases.push_back(random_case("no_sources", gaussian(1), {7, 0, 4, 2}));
    cases.push_back(random_case("whole_tiles", gaussian(1), {384, 768, 16}));
    cases.push_back(random_case("many_tiles", gaussian(1), {700, 2900, 2}));
}

void add_dot_products(Cases& cases) {
    const Shape shape{140, 170, 20};
    for (const int degree : {0, 1, 2, 5, 8, 11}) {
        cases.push_back(random_case(fmt::format("polynomial_{}", degree), polynomial(degree, 0.8, 0.5), shape));
    }
    cases.push_back(random_case("sigmoid", sigmoid(1.5, 0.3), shape));
    cases.push_back(random_case("sigmoid_near_zero", sigmoid(1e-6, 0), shape));
    cases.push_back(random_case("sigmoid_saturated", sigmoid(50, 0), shape, 1, 3));
    cases.push_back(random_case("linear_large", linear(), shape, 1e15));
    cases.push_back(random_case("linear_small", linear(), shape, 1e-15));
    cases.push_back(random_case("linear_offset", linear(), {140, 170, 300}, 1, 1000));
    cases.push_back(
        {"linear_small_rows_carry_the_weight", [](DType dtype) -> KernelInput {
             const Matrix base = normal(dtype, 90, 20, 1);
             return {linear(), base,
                     generate(dtype, 90, 20, [&](Index i, Index k) { return base(i, k) * (i == 0 ? 1e9 : 1e-3); }),
                     generate(dtype, 90, 1, [](Index i, Index) { return i == 0 ? 0 : 1; })};
         }});
}

PerFeature rising(Index dims, double first, double last) {
    std::vector<double> values(dims);
    for (Index k = 0; k < dims; ++k)
        values[k] = first + (last - first) * static_cast<double>(k) / static_cast<double>(dims);
    return values;
}

void add_other_kernels(Cases& cases) {
    for (const Index dims : {1, 2, 3, 4, 7, 40}) {
        const Shape shape{70, 101, dims, dims == 2 ? 3 : 1};
        const std::pair<const char*, ReferenceKernel> kernels[] = {
            {"matern_half", matern(0.7, 0.5)},
            {"matern_3_halves", matern(0.7, 1.5)},
            {"matern_5_halves", matern(rising(dims, 0.4, 2), 2.5)},
            {"gaussian_per_feature", gaussian(rising(dims, 0.5, 3))},
            {"periodic", periodic(std::sqrt(dims), rising(dims, 0.3, 0.9))},
            {"epanechnikov", epanechnikov(1.7)},
            {"tophat", tophat(rising(dims, 1.2, 1.6))},
            {"absdiff", absdiff(0.9)},
            {"matern_rough", matern(0.7, 0.2)},
            {"matern_smooth", matern(rising(dims, 0.4, 2), 7.3)},
            {"rational_quadratic", rational_quadratic(0.5, 0.3) + rational_quadratic(rising(dims, 0.4, 2), 8)},
            {"rational_quadratic_steep", rational_quadratic(0.6, 500)},
            {"radial", radial([](double r) { return 3 * std::exp(-std::pow(r, 1.5)); }, 0.8)},
            {"radial_compact", radial([](double r) { return r < 1 ? std::pow(1 - r, 4) * (4 * r + 1) : 0; }, 2.5)},
            {"laplacian", laplacian(std::sqrt(dims)) + laplacian(rising(dims, 1, 5))},
            {"product", 2 * matern(1, 1.5) * periodic(std::sqrt(dims), 0.4) * linear() * linear()},
            {"trend_and_season", 3 * gaussian(2) * periodic(std::sqrt(dims), 0.4) + 0.5 * matern(0.3, 1.5) + linear()},
        };
        for (const auto& [name, kernel] : kernels)
            cases.push_back(random_case(fmt::format("{}_d{}", name, dims), kernel, shape));
    }
    for (const Index dims : {2, 3, 20, 150}) {
        for (const double scale : {3.0, 1.0, 0.35}) {
            cases.push_back(with_itself(fmt::format("chi2_d{}_gamma{}", dims, scale), chi2(scale),
                                        [=](DType dtype) { return histograms(dtype, 75, dims, 1); }));
            for (const bool root : {false, true}) {
                cases.push_back(
                    {fmt::format("sentropic_d{}_scale{}_root_{}", dims, scale, root), [=](DType dtype) -> KernelInput {
                         const Matrix sources = histograms(dtype, 75, dims, 1);
                         return {sentropic(scale, root), Matrix::copy_of(sources.view().row_range(0, 55)), sources,
                                 normal(dtype, 75, 1, 3), true};
                     }});
            }
        }
    }
    cases.push_back(random_case("per_feature_offset_1e5", gaussian({0.7, 0.3, 1.1}), {120, 150, 3}, 1, 1e5));
    cases.push_back(random_case("per_feature_narrow", matern({7e-3, 3e-3}, 0.5), {300, 400, 2}));
    cases.push_back(random_case("periodic_narrow_offset", periodic(0.01, 365.25), {200, 300, 1}, 1e3, 1e6));
    cases.push_back(with_itself("matern_rows_1e_8_apart", matern(1e-7, 0.5),
                                [](DType dtype) { return column(dtype, {0, 1e-8, 3e-8, 5}); }));
    cases.push_back(with_itself("matern_coordinate_1e30", matern(1, 2.5),
                                [](DType dtype) { return column(dtype, {0, 1e30, 1, -1e30}); }));
    cases.push_back(with_itself("tophat_includes_its_edge", tophat(5), [](DType dtype) {
        return generate(dtype, 64, 2, [](Index i, Index k) { return static_cast<double>(k == 0 ? i / 8 : i % 8); });
    }));
}

void add_offsets_and_scales(Cases& cases) {
    cases.push_back(random_case("offset_1e4", gaussian(1), {120, 150, 16}, 1, 1e4));
    cases.push_back(random_case("scale_1e25", gaussian(1e25), {120, 150, 5}, 3e25));
    cases.push_back(random_case("scale_1e_25", gaussian(1e-25), {120, 150, 5}, 3e-25));
    cases.push_back(random_case("scale_1e_25_wide", gaussian(1e-25), {120, 150, 5}, 1e-25));
    cases.push_back(random_case("infinite_scale", gaussian(INFINITY), {60, 70, 5}));
    cases.push_back(with_itself("spread_over_500_to_501", gaussian(0.1), [](DType dtype) {
        return generate(dtype, 513, 1, [](Index i, Index) { return 500 + static_cast<double>(i) / 512; });
    }));
    cases.push_back(with_itself("two_clusters_1e4_apart", gaussian(0.05), [](DType dtype) {
        const Matrix noise = normal(dtype, 200, 16, 1, 0.01);
        return generate(dtype, 200, 16, [&](Index i, Index k) { return noise(i, k) + (i % 2 == 0 ? 0 : 2500); });
    }));
    cases.push_back(with_itself("coordinate_1e20_twice", gaussian(1),
                                [](DType dtype) { return column(dtype, {0, 1e20, 1, 1e20, -2}); }));
    cases.push_back(with_itself("extreme_coordinates", gaussian(1), [](DType dtype) {
        const double large = dtype == DType::float32 ? 3e38 : 1.7e308;
        return column(dtype, {large, -large, 1, large, 0});
    }));
    cases.push_back(with_itself("huge_coordinates_tiny_scale", gaussian(1e-30),
                                [](DType dtype) { return column(dtype, {1e21, 2e21}); }));
    cases.push_back(with_itself("season_on_unix_times", gaussian(100) * periodic(1, 86400), [](DType dtype) {
        return generate(dtype, 40, 1, [](Index i, Index) { return (i < 20 ? 1.4e9 : 1.7e9) + 37.0 * i; });
    }));
    for (const Index dims : {256, 784}) {
        for (const int squared_radius : {6, 9, 16, 40}) {
            cases.push_back(
                {fmt::format("equal_terms_d{}_squared_radius{}", dims, squared_radius),
                 [=](DType dtype) -> KernelInput {
                     return {gaussian(0.7 * std::sqrt(static_cast<double>(dims) / squared_radius)),
                             generate(dtype, 1, dims, [](Index, Index) { return 0.7; }),
                             generate(dtype, 3, dims, [](Index i, Index) { return 0.7 * static_cast<double>(i - 1); }),
                             column(dtype, {0, 1, squared_radius < 40 ? 1.0 : 0.0})};
                 }});
        }
    }
    for (const Index dims : {64, 128}) {
        for (int step = 0; step < 12; ++step) {
            const double scale = 38.333134 * std::pow(1.06, step - 6);
            cases.push_back(with_itself(fmt::format("one_large_feature_d{}_scale{}", dims, scale), gaussian(scale),
                                        [=](DType dtype) {
                                            return generate(dtype, 2, dims, [&](Index i, Index k) {
                                                return (i == 0 ? 1 : -1) * (k == (dims == 64 ? 0 : 17) ? 100 : 1);
                                            });
                                        }));
        }
    }
    for (const double size : {1e-30, 1e30}) {
        cases.push_back({size < 1 ? "tiny_weights" : "huge_weights", [=](DType dtype) -> KernelInput {
                             return {gaussian(0.6), normal(dtype, 99, 3, 1, 0.5), normal(dtype, 120, 3, 2, 0.5),
                                     normal(dtype, 120, 1, 3, size), true};
                         }});
    }
    cases.push_back({"many_equal_terms", [](DType dtype) -> KernelInput {
                         return {gaussian(1), column(dtype, {0.3}), normal(dtype, 300'000, 1, 1, 1e-3),
                                 generate(dtype, 300'000, 1, [](Index, Index) { return 0.1; })};
                     }});
}

/// The worst case for products: near copies, √squared_radius scales from the centre, whose terms all have one sign.
/// The steps in `squared_radius` land close below the limit of every fast path.
void add_error_bound_edges(Cases& cases) {
    for (const Index dims : {2, 16, 32, 64, 200}) {
        for (const int squared_radius : {8, 12, 15, 18, 21, 25, 29, 36, 390, 750, 1500}) {
            cases.push_back(with_itself(
                fmt::format("edge_d{}_squared_radius{}", dims, squared_radius), gaussian(1), [=](DType dtype) {
                    const Matrix direction = normal(dtype, 1, dims, squared_radius, 0.3, 1);
                    double squares = 0;
                    for (Index k = 0; k < dims; ++k) squares += direction(0, k) * direction(0, k);
                    const Matrix noise = normal(dtype, 24, dims, 1, 1e-3 / std::sqrt(dims));
                    return generate(dtype, 24, dims, [&](Index i, Index k) {
                        return (i % 2 == 0 ? 1 : -1) * direction(0, k) * std::sqrt(squared_radius / squares) +
                               noise(i, k);
                    });
                }));
        }
    }
}

}  // namespace

const std::vector<KernelCase>& kernel_cases() {
    static const Cases all = [] {
        Cases cases;
        add_shapes(cases);
        add_dot_products(cases);
        add_other_kernels(cases);
        add_offsets_and_scales(cases);
        add_error_bound_edges(cases);
        return cases;
    }();
    return all;
}

}  // namespace mercer::test
