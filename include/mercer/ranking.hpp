#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "mercer/context.hpp"
#include "mercer/matrix.hpp"
#include "mercer/parameters.hpp"

// Row i is preferred to row j if y[i] > y[j] and they have the same `qid`. An empty `qid` makes all rows one query.

namespace mercer {

struct RankerOptions {
    double alpha = 1;
    /// If not 0, y is first cut at its quantiles into this many grades.
    Index grades = 0;
    /// On the gradient of the mean loss of a pair, for whitened features.
    double tol = 1e-7;
    Index max_iterations = 500;
};

struct RankerParts {
    std::vector<double> weights;
    std::vector<double> grade_edges;  ///< Ascending. A value's grade is the number of these below it.
    DType dtype = DType::float64;     ///< Of the training rows.
    Index pairs = 0;
    Index iterations = 0;
    double gradient = 0;  ///< What `tol` bounds.
    bool converged = true;
    std::string device;
};

/// Scores w·x, where w maximises Σ log sigmoid(w·(x_i - x_j)) - alpha |w|²/2 over all preferred pairs.
/// Immutable, cheap to copy and safe to share between threads.
class RankerModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless the parts are finite.
    explicit RankerModel(RankerParts parts);
    const RankerParts& parts() const { return *parts_; }

    /// `y` as the fit graded it: unchanged unless it was asked for grades.
    std::vector<double> grades_of(std::span<const double> y) const;

private:
    std::shared_ptr<const RankerParts> parts_;
};

RankerModel fit(const Context& context, MatrixView x, std::span<const double> y, const RankerOptions& options,
                std::span<const std::int64_t> qid = {});

/// One column of scores. It is float32 if `x` and the model both are, and lives where `x` does.
Matrix predict(const Context& context, const RankerModel& model, MatrixView x);

/// The fraction of the preferred pairs that the scores order rightly, ties counting a half. NaN if there is none.
double wmw(std::span<const double> y, std::span<const double> scores, std::span<const std::int64_t> qid = {});

/// The mean over queries of Σ y / log2(1 + rank), over the first `k` ranks or all if that is 0, as a fraction of its
/// best value. Rows of equal score share their gains, and a query whose y is all 0 counts as 0. No y may be negative.
double ndcg(std::span<const double> y, std::span<const double> scores, std::span<const std::int64_t> qid = {},
            Index k = 0);

}  // namespace mercer
