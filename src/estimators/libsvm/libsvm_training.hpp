#pragma once

#include <map>
#include <vector>

#include "estimators/libsvm/libsvm_model.hpp"
#include "mercer/svm_validation.hpp"

// Training, prediction and cross-validation on LIBSVM's rows, with its order of labels and of folds.

namespace mercer::io {

/// svm-train's options, with its defaults.
struct LibsvmOptions {
    LibsvmType type = LibsvmType::c_svc;
    LibsvmKernel kernel = {};
    double C = 1;
    double nu = 0.5;
    double epsilon = 0.1;
    double tol = 1e-3;
    bool shrinking = true;
    bool probability = false;
    std::map<Label, double> class_weight = {};

    double weight_of(Label label) const { return class_weight.contains(label) ? class_weight.at(label) : 1; }
};

struct LibsvmClasses {
    /// In order of first appearance, except that 1 goes before -1 where there are only those two.
    std::vector<Label> labels;
    std::vector<Label> of_row;  ///< Each row's place in `labels`.
    std::vector<Index> sizes;
};

/// Throws `FormatError` for a label that is not a whole number that LIBSVM can hold.
LibsvmClasses libsvm_classes(const LibsvmRows& rows);

LibsvmModel libsvm_train(const Context& context, const LibsvmRows& rows, const LibsvmOptions& options);

struct LibsvmAnswers {
    std::vector<double> values;  ///< A label or an estimate for each row.
    Matrix probabilities = {};   ///< If asked of a classifier: a column for each of `LibsvmModel::labels`.
};

/// With `probability`, a classifier answers with its likeliest class instead of by vote.
LibsvmAnswers libsvm_predict(const Context& context, const LibsvmModel& model, const LibsvmRows& rows,
                             bool probability);

/// The folds that svm-train -v deals on Linux.
std::vector<Fold> libsvm_folds(const LibsvmRows& rows, LibsvmType type, Index count);

struct HeldOutAnswers {
    std::vector<double> values;  ///< For each row, from the model that did not train on it.
    FitSummary worst = {};       ///< Its `violation` and `converged`.
};

HeldOutAnswers libsvm_cross_validate(const Context& context, const LibsvmRows& rows, const LibsvmOptions& options,
                                     std::span<const Fold> folds);

/// Empty for a classifier that saw one label.
FitSummary summary_of(const LibsvmModel& model);

}  // namespace mercer::io
