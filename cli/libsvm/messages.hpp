#pragma once

#include <span>
#include <string>

#include "estimators/libsvm/libsvm_training.hpp"

// What svm-train and svm-predict print, in LIBSVM's words, as scripts search for them.

namespace mercer::cli {

/// The lines for each decision function, and the totals.
std::string training_log(const io::LibsvmModel& model, const io::LibsvmRows& rows, const io::LibsvmOptions& options);

/// `gap` stands before the number: svm-train has a space there, and svm-predict none.
std::string laplace_message(double scale, std::string_view gap);

std::string validation_scores(io::LibsvmType type, std::span<const double> truth, std::span<const double> answers);
std::string prediction_scores(io::LibsvmType type, std::span<const double> truth, std::span<const double> answers);

}  // namespace mercer::cli
