#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/label.hpp"
#include "mercer/parameters.hpp"
#include "mercer/samples.hpp"

// Linear SVMs with LIBLINEAR's objective: penalty(w) + C Σ weight_i loss(w·x_i). The intercept is the weight of one
// more feature, whose value is `intercept_scaling`, so the penalty covers it too.

namespace mercer {

/// |w|²/2, or Σ |w_j|.
enum class LinearPenalty : std::uint8_t { l2, l1 };

struct LinearSvcOptions {
    double C = 1;
    bool squared_loss = true;                   ///< Of the hinge, max(0, 1 - y w·x).
    LinearPenalty penalty = LinearPenalty::l2;  ///< L1 needs the squared loss.
    /// From three classes, a class's factor applies only where it stands against the rest, as in LIBLINEAR.
    std::map<Label, double> class_weight = {};
    bool fit_intercept = true;
    double intercept_scaling = 1;
    /// On the duality gap, as a fraction of the objective. So the objective is at most this far from its minimum.
    double tol = 1e-4;
    Index max_iter = 1000;  ///< Newton steps.
};

struct LinearSvrOptions {
    double C = 1;
    bool squared_loss = false;  ///< Of max(0, |y - w·x| - epsilon).
    double epsilon = 0;
    bool fit_intercept = true;
    double intercept_scaling = 1;
    double tol = 1e-4;
    Index max_iter = 1000;
};

struct LinearSvmParts {
    /// Float64, with a column for each feature. There is one row, or from three classes one for each class.
    Matrix weights;
    std::vector<double> intercepts;   ///< One for each of those rows.
    std::vector<Label> classes = {};  ///< Ascending. A regressor has none.
    DType dtype = DType::float64;     ///< Of the training rows.
    Index iterations = 0;             ///< The most that any row of `weights` took.
    double gap = 0;                   ///< The largest value of what `tol` bounds.
    bool converged = true;
    std::string device = {};  ///< Where the fit ran, such as "cuda:0".
};

/// Both models are immutable, cheap to copy and safe to share between threads.
class LinearSvmModel : public Parameterized {
public:
    const LinearSvmParts& parts() const { return *parts_; }

protected:
    LinearSvmModel(LinearSvmParts parts, bool classifies);

private:
    std::shared_ptr<const LinearSvmParts> parts_;
};

class LinearSvcModel : public LinearSvmModel {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit LinearSvcModel(LinearSvmParts parts) : LinearSvmModel(std::move(parts), true) {}
};

class LinearSvrModel : public LinearSvmModel {
public:
    explicit LinearSvrModel(LinearSvmParts parts) : LinearSvmModel(std::move(parts), false) {}
};

// The options must be named by their type: bare braces, as in {.C = 10}, are those of a kernel SVM.

/// Each class against the rest. Of two classes, the second is the positive one.
template <std::same_as<LinearSvcOptions> Options>
LinearSvcModel fit(const Context& context, const Samples& x, std::span<const Label> labels, const Options& options,
                   std::span<const double> sample_weight = {});
template <std::same_as<LinearSvrOptions> Options>
LinearSvrModel fit(const Context& context, const Samples& x, std::span<const double> targets, const Options& options,
                   std::span<const double> sample_weight = {});

/// A column for each row of the weights. It is float32 if `x` and the model both are, and lives where `x` does.
Matrix decision_function(const Context& context, const LinearSvcModel& model, const Samples& x);
std::vector<Label> predict(const Context& context, const LinearSvcModel& model, const Samples& x);
/// One such column.
Matrix predict(const Context& context, const LinearSvrModel& model, const Samples& x);

}  // namespace mercer
