#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/communicator.hpp"
#include "mercer/label.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

/// Throws `InvalidArgument` for a thousand or more classes that look like measurements: most have one row, or they
/// are scattered over a range of numbers that they do not fill. Every rank passes its own labels.
void refuse_continuous_labels(const Communicator& ranks, std::span<const Label> labels);

/// The same, for a front end that knows that the user gave numbers and not names. It returns a warning, or else an
/// empty string, for thousands of them that could as well be the numbers of classes.
std::string check_numeric_labels(const Communicator& ranks, std::span<const Label> labels);

/// The class that scores highest in each host row, or the first of those that tie. Two classes have one column, which
/// is positive for the second.
std::vector<Label> top_classes(std::span<const Label> classes, MatrixView scores);

}  // namespace mercer
