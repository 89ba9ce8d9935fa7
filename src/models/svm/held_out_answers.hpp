#pragma once

#include <functional>
#include <span>
#include <vector>

#include "mercer/svm_validation.hpp"
#include "models/svm/formulations.hpp"

namespace mercer {

/// The answers for the test rows of some folds, at each factor of the bounds. They are made on the device, mostly from
/// the gradients of the folds' problems as those are solved.
class HeldOutAnswers {
public:
    HeldOutAnswers(const Backend& backend, const Formulation& formulation, std::span<const Fold> folds);

    /// How many folds to take at once.
    static Index most_folds(const Backend& backend, const Formulation& formulation);

    /// The test rows of all the folds.
    Index count() const { return std::ssize(test_rows_); }
    /// The wave's problems are numbered as `FoldProblems` does.
    void record(const SolvedWave& wave);
    /// `count` answers for each factor in turn: a prediction, the decision of two classes, or the place of one of more.
    std::vector<double> finish(const KernelRows& rows, const std::function<void()>& poll) const;

private:
    /// The table of coefficients of one model, which is a fold at a factor.
    MutableMatrixView table(Index model) const;
    std::vector<double> vote(const KernelRows& rows, const ChosenRows& all, Index model,
                             std::span<const Index> contested) const;

    const Backend& backend_;
    const Formulation& formulation_;
    Index classes_;
    std::vector<Range> folds_;      ///< Of `test_rows_`.
    std::vector<Index> test_rows_;  ///< In the formulation's numbering.
    DeviceArray<Index> slots_;
    DeviceArray<double> results_;
    // Per model, for more than two classes.
    DeviceArray<double> tables_;
    std::vector<double> intercepts_;
};

}  // namespace mercer
