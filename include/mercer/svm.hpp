#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/kernel.hpp"
#include "mercer/label.hpp"
#include "mercer/matrix.hpp"
#include "mercer/parameters.hpp"
#include "mercer/samples.hpp"
#include "mercer/sparse.hpp"

// The five formulations, their stopping rule, voting and calibration are LIBSVM's. A fit that misses its tolerance
// still returns a model: see `FitSummary::converged`. A sample weight multiplies the bound on its row's coefficient.

namespace mercer {

/// Chunked training solves class-balanced chunks of the rows apart, pools their support vectors with a fraction of the
/// other rows, and repeats that until one chunk is left or the pool stops shrinking. The exact solver goes on from
/// there on all the rows, so only the time depends on these.
struct Chunking {
    Index size = 4096;   ///< The most rows in a chunk.
    double keep = 0.05;  ///< The fraction of a chunk's other rows that stay in the pool.
};

struct SvcOptions {
    /// Unset: `Kernel::rbf(scale_gamma(context, x))`. Not used with `Precomputed` rows.
    std::optional<Kernel> kernel = {};
    double C = 1;
    /// The largest violation of the optimality conditions that counts as solved. It is LIBSVM's for a problem of
    /// ordinary size, and relative to the decision function where that is smaller.
    double tol = 1e-3;
    /// The most steps for one pair of classes. Negative: max(1e7, 100 × its rows).
    Index max_iter = -1;
    /// Multiplies C for the rows of a class. Classes left out have weight 1. nu-SVC ignores it, as LIBSVM's does.
    std::map<Label, double> class_weight = {};
    /// If set, trains nu-SVC, which has no C: nu bounds the fraction of margin errors from above, and that of
    /// support vectors from below.
    std::optional<double> nu = {};
    /// Whether to calibrate `predict_proba`, on five folds that `seed` deals.
    bool probability = false;
    std::uint64_t seed = 0;
    /// Whether large problems set aside the rows that have settled. The result meets `tol` either way.
    bool shrinking = true;
    /// If set, a fit starts with chunked training. Cross-validation does not.
    std::optional<Chunking> chunking = {};
};

/// Fields with the names of `SvcOptions` have their meaning.
struct SvrOptions {
    std::optional<Kernel> kernel = {};
    double C = 1;
    /// Errors up to this size cost nothing.
    double epsilon = 0.1;
    double tol = 1e-3;
    Index max_iter = -1;
    /// If set, trains nu-SVR, which finds epsilon itself.
    std::optional<double> nu = {};
    /// Whether to estimate `SvrParts::laplace_scale`.
    bool probability = false;
    std::uint64_t seed = 0;
    bool shrinking = true;
    std::optional<Chunking> chunking = {};
};

struct OneClassOptions {
    std::optional<Kernel> kernel = {};
    /// About the fraction of training rows that fall outside.
    double nu = 0.5;
    double tol = 1e-3;
    Index max_iter = -1;
    bool shrinking = true;
    std::optional<Chunking> chunking = {};
};

/// The training rows that a model keeps, on the host.
struct Support {
    /// Unset for a model of `Precomputed` rows.
    std::optional<Kernel> kernel = {};
    /// In the training rows' form and precision. For precomputed rows: no rows, and a column for each training row.
    std::variant<Matrix, SparseMatrix> vectors = {};
    /// Each vector's row in the training data, counting the rows of one rank after another.
    std::vector<Index> rows = {};

    Index count() const { return std::ssize(rows); }
    Index features() const {
        return std::visit([](const auto& matrix) { return matrix.cols(); }, vectors);
    }
};

/// How a fit went. Each list has an entry for each decision function, or is empty if that is not known.
struct FitSummary {
    std::vector<double> objectives = {};  ///< Of the dual, as LIBSVM prints it.
    std::vector<Index> iterations = {};
    /// The C at which C-SVC gives what nu-SVC did, or the epsilon that nu-SVR found. Empty for the others.
    std::vector<double> equivalents = {};
    double violation = 0;     ///< The worst, from a gradient computed afresh, in the units of `tol`.
    bool converged = true;    ///< Whether `violation` met `tol`.
    std::string device = {};  ///< Where it ran, such as "cuda:0".
};

/// All that a classifier holds, in LIBSVM's layout.
///
/// The k classes make k(k - 1)/2 pairs, in the order (0, 1), (0, 2), ..., (1, 2), ... The decision function
/// of pair (a, b) is positive for class a. It weighs the support vectors of class a by row b - 1 of
/// `coefficients`, and those of class b by row a.
struct SvcParts {
    Support support;                    ///< Grouped by class.
    std::vector<Label> classes;         ///< Ascending.
    std::vector<Index> support_counts;  ///< Per class.
    Matrix coefficients;                ///< (k - 1) × support vectors, float64.
    std::vector<double> intercepts;     ///< Per pair; LIBSVM's -rho.
    /// Per pair, or empty: class a has the probability 1 / (1 + exp(slope × decision + offset)) against class b.
    std::vector<double> sigmoid_slopes = {};
    std::vector<double> sigmoid_offsets = {};
    bool from_nu = false;  ///< Whether nu-SVC made it.
    FitSummary summary = {};
};

/// The prediction is Σ_i coefficients[i] k(vector i, x) + intercept.
struct SvrParts {
    Support support;
    std::vector<double> coefficients;
    double intercept = 0;
    /// The scale of a Laplace distribution fitted to the errors on held-out rows.
    std::optional<double> laplace_scale = {};
    bool from_nu = false;  ///< Whether nu-SVR made it.
    FitSummary summary = {};
};

/// The decision function is Σ_i coefficients[i] k(vector i, x) + intercept, and is positive for an inlier.
struct OneClassParts {
    Support support;
    std::vector<double> coefficients;
    double intercept = 0;
    FitSummary summary = {};
};

class PreparedSupport;

/// A fitted SVM. Immutable, cheap to copy and safe to share between threads.
template <class Parts>
class SvmModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts fit together and are finite.
    explicit SvmModel(Parts parts);
    const Parts& parts() const { return *parts_; }
    const PreparedSupport& impl() const { return *prepared_; }

private:
    std::shared_ptr<const Parts> parts_;
    std::shared_ptr<const PreparedSupport> prepared_;
};

using SvcModel = SvmModel<SvcParts>;
using SvrModel = SvmModel<SvrParts>;
using OneClassModel = SvmModel<OneClassParts>;

/// scikit-learn's gamma="scale": 1 / (columns × the variance of all entries), or 1 if they are all equal.
double scale_gamma(const Context& context, const Samples& x);

/// Trains one-vs-one.
SvcModel fit(const Context& context, const Samples& x, std::span<const Label> labels, const SvcOptions& options,
             std::span<const double> sample_weight = {});
SvrModel fit(const Context& context, const Samples& x, std::span<const double> targets, const SvrOptions& options,
             std::span<const double> sample_weight = {});
OneClassModel fit(const Context& context, const Samples& x, const OneClassOptions& options,
                  std::span<const double> sample_weight = {});

/// One float64 column per pair of classes, in host memory.
Matrix decision_function(const Context& context, const SvcModel& model, const Samples& x);
/// The class that wins the most pairs; the first such class in a tie.
std::vector<Label> predict(const Context& context, const SvcModel& model, const Samples& x);
/// One float64 column per class, in host memory. The model must have been fitted with `probability`.
Matrix predict_proba(const Context& context, const SvcModel& model, const Samples& x);

std::vector<double> predict(const Context& context, const SvrModel& model, const Samples& x);

std::vector<double> decision_function(const Context& context, const OneClassModel& model, const Samples& x);
/// 1 for an inlier and -1 for an outlier.
std::vector<Label> predict(const Context& context, const OneClassModel& model, const Samples& x);

}  // namespace mercer
