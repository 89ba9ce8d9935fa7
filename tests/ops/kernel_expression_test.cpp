#include <gmock/gmock.h>

#include <cmath>

#include "mercer/error.hpp"
#include "mercer/kernel.hpp"

namespace mercer {
namespace {

TEST(KernelExpression, ReadsNamesPositionsAndKeywords) {
    const std::pair<const char*, const char*> cases[] = {
        {"gaussian", "gaussian(scale=1)"},
        {" gaussian ( +5e-1 ) ", "gaussian(scale=0.5)"},
        {"linear()", "linear()"},
        {"polynomial(2, coef0=-1.5)", "polynomial(degree=2, gamma=1, coef0=-1.5)"},
        {"Matern([1, 2.5], nu=0.5)", "matern(scale=[1, 2.5], nu=0.5)"},
        {"sentropic(root=True)", "sentropic(scale=1, root=true)"},
        {"gaussian(50) + 2*periodic(period=365.25)", "gaussian(scale=50) + 2*periodic(scale=1, period=365.25)"},
        {"3 * (gaussian + periodic * 2) * gaussian(2)",
         "3*gaussian(scale=1)*gaussian(scale=2) + 6*periodic(scale=1, period=1)*gaussian(scale=2)"},
        {"RationalQuadratic(alpha=3) * laplacian", "rational_quadratic(scale=1, alpha=3)*laplacian(scale=1)"},
        {"2 * linear^2 + 1.5", "2*linear()*linear() + constant(value=1.5)"},
        {"(chi2(3) + 2) ** 2", "chi2(gamma=3)*chi2(gamma=3) + 2*chi2(gamma=3) + 2*chi2(gamma=3) + constant(value=4)"},
        {"constant(3) * matern(nu=0.8) * tophat^0", "3*matern(scale=1, nu=0.8)"},
        {"sigmoid(coef0=2, gamma=0.25)", "sigmoid(gamma=0.25, coef0=2)"},
    };
    for (const auto& [text, meaning] : cases) EXPECT_EQ(Kernel::parse(text).to_string(), meaning);
}

TEST(KernelExpression, KeepsEveryDigit) {
    EXPECT_EQ(Kernel::rbf(0.25).to_string(), "gaussian(scale=1.4142135623730951)");
    for (const Kernel& kernel :
         {Kernel::rbf(0.3), Kernel::rbf(0), 1e20 * Kernel::absdiff(0.1) + Kernel::tophat({1.0 / 7, 1e-9}),
          Kernel::sigmoid(1e-300, 1.0 / 3) + 0.1, Kernel::radial([](double r) { return std::exp(-r); }, 0.3)}) {
        EXPECT_EQ(Kernel::parse(kernel.to_string()).to_string(), kernel.to_string());
    }
}

TEST(KernelExpression, NamesWhatIsWrong) {
    const std::pair<const char*, const char*> cases[] = {
        {"gausian", "there is no kernel 'gausian'; choose from gaussian"},
        {"gaussian(1, 2)", "the form is gaussian(scale)"},
        {"gaussian(width=1)", "the form is gaussian(scale)"},
        {"gaussian(1, scale=1)", "scale is given twice"},
        {"gaussian(1", "expected ',' or ')'"},
        {"gaussian(wide)", "expected a number"},
        {"gaussian(0)", "scale must be positive"},
        {"gaussian(nan)", "scale must be positive"},
        {"linear linear", "unexpected 'linear'"},
        {"polynomial(2.5)", "degree must be a whole number"},
        {"polynomial(-1)", "degree must not be negative"},
        {"matern(nu=0)", "nu must be positive"},
        {"absdiff([1, 2])", "takes a single number"},
        {"matern ^ 1.5", "an exponent must be a whole number"},
        {"matern ^ -1", "exponent must be from 0 to 64"},
        {"(matern + linear) ^ 20", "the limit is 1024"},
        {"radial", "made from a function"},
        {"radial(1, [1, 0, 2, 0, 0, 7])", "damaged"},
        {"-2 * gaussian", "factor must be positive"},
        {"(gaussian", "expected ')'"},
        {"sigmoid(inf)", "gamma must be finite"},
    };
    for (const auto& entry : cases) {
        EXPECT_THAT([&] { Kernel::parse(entry.first); },
                    testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr(entry.second)));
    }
}

}  // namespace
}  // namespace mercer
