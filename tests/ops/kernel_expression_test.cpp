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
        {"sigmoid(coef0=2, gamma=0.25)", "sigmoid(gamma=0.25, coef0=2)"},
    };
    for (const auto& [text, meaning] : cases) EXPECT_EQ(Kernel::parse(text).to_string(), meaning);
}

TEST(KernelExpression, KeepsEveryDigit) {
    EXPECT_EQ(Kernel::rbf(0.25).to_string(), "gaussian(scale=1.4142135623730951)");
    for (const Kernel& kernel : {Kernel::rbf(0.3), Kernel::rbf(0), Kernel::sigmoid(1e-300, 1.0 / 3)}) {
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
        {"sigmoid(inf)", "gamma must be finite"},
    };
    for (const auto& entry : cases) {
        EXPECT_THAT([&] { Kernel::parse(entry.first); },
                    testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr(entry.second)));
    }
}

}  // namespace
}  // namespace mercer
