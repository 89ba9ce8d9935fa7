#include "solvers/linear/conjugate_gradients.hpp"

#include <cmath>

#include "core/context_impl.hpp"
#include "support/arrays.hpp"
#include "support/backends.hpp"

namespace mercer::test {
namespace {

constexpr DType f64 = DType::float64;

class Solvers : public BackendTest {
protected:
    const Vectors& vectors() {
        if (!backend_) backend_ = context().impl().backend_for({});
        if (!vectors_) vectors_.emplace(*backend_);
        return *vectors_;
    }

    MutableMatrixView placed(MatrixView values) { return kept_.emplace_back(vectors().copy_of(values)).mutable_view(); }

    void expect_near(MatrixView on_device, MatrixView expected, double tolerance) {
        const std::vector<double> found = vectors().values_of(on_device);
        for (Index e = 0; e < std::ssize(found); ++e) {
            ASSERT_NEAR(found[e], expected(e / expected.cols(), e % expected.cols()), tolerance) << "element " << e;
        }
    }

    LinearMap diagonal_map(const Matrix& diagonal) {
        return [this, entries = placed(diagonal)](MatrixView in, MutableMatrixView out) {
            vectors().apply(Rule::product, entries, in, out);
        };
    }

    static Matrix spectrum(Index size, double error = 0) {
        return generate(f64, size, 1, [=](Index i, Index) { return std::pow(1e3, 1.0 * i / size) * (1 + error); });
    }

private:
    std::shared_ptr<const Backend> backend_;
    std::optional<Vectors> vectors_;
    std::vector<Matrix> kept_;
};

TEST_P(Solvers, EveryColumnMeetsTheToleranceDespiteAWrongLowPrecisionProduct) {
    const Matrix values = spectrum(200);
    const Matrix b = generate(f64, 200, 70, [](Index i, Index r) { return r == 0 ? 0 : r == 1 ? 1e-9 : i == r; });
    for (const double error : {0.0, 1e-2, 5.0, -2.0}) {
        const MutableMatrixView x = placed(b);
        const CgResult result =
            conjugate_gradients(vectors(), {diagonal_map(values), diagonal_map(spectrum(200, error))}, placed(b), x,
                                {.tol = 1e-10, .max_steps = 3000});
        EXPECT_TRUE(result.converged) << error;
        expect_near(x, generate(f64, 200, 70, [&](Index i, Index r) { return b(i, r) / values(i, 0); }), 1e-10);
        expect_near(x.col_range(1, 1), generate(f64, 200, 1, [&](Index i, Index) { return 1e-9 / values(i, 0); }),
                    1e-17);
    }
}

TEST_P(Solvers, AFixedNumberOfStepsAndThenAWarmStart) {
    const LinearSystem system{diagonal_map(spectrum(200))};
    const MutableMatrixView b = placed(normal(f64, 200, 1, 6));
    const MutableMatrixView x = placed(normal(f64, 200, 1, 7));
    std::vector<double> seen;
    const auto record = [&](Index, std::span<const double> residuals) { seen.push_back(residuals[0]); };
    const CgResult cut = conjugate_gradients(vectors(), system, b, x, {.tol = 0, .max_steps = 60, .on_step = record});
    EXPECT_EQ(seen.size(), 60);
    EXPECT_FALSE(cut.converged);
    EXPECT_NEAR(cut.residual, seen.back(), 1e-10);
    EXPECT_EQ(conjugate_gradients(vectors(), system, b, x, {.tol = 1.01 * cut.residual, .warm_start = true}).steps, 0);
}

TEST_P(Solvers, QuadratureGivesTheMeanLogarithmOfTheSpectrum) {
    const MutableMatrixView ones = placed(generate(f64, 200, 1, [](Index, Index) { return 1; }));
    const CgResult result =
        conjugate_gradients(vectors(), {diagonal_map(spectrum(200))}, ones, placed(spectrum(200)), {.tol = 1e-8});
    EXPECT_NEAR(result.lanczos[0].log_quadrature(), std::log(1e3) * 199 / 400, 1e-9);
}

TEST_P(Solvers, SaysWhatItCannotSolve) {
    const MutableMatrixView x = placed(spectrum(9));
    const MutableMatrixView bad = placed(generate(f64, 9, 1, [](Index i, Index) { return i == 4 ? NAN : 1; }));
    EXPECT_THROW(conjugate_gradients(vectors(), {diagonal_map(spectrum(9))}, bad, x, {}), InvalidArgument);
    EXPECT_TRUE(conjugate_gradients(vectors(), {diagonal_map(spectrum(9, -2))}, placed(spectrum(9)), x, {}).indefinite);
}

INSTANTIATE_TEST_SUITE_P(, Solvers, testing::ValuesIn(both_devices()), backend_name);

}  // namespace
}  // namespace mercer::test
