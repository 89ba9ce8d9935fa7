#include "models/class_labels.hpp"

#include <algorithm>

#include "core/checks.hpp"
#include "ops/device/sharded_rows.hpp"

namespace mercer {
namespace {

constexpr double many_classes = 1000;

/// Returns the number of classes.
double checked_class_count(const Communicator& ranks, std::span<const Label> labels) {
    const std::vector<Label> classes = all_classes(ranks, labels);
    const auto count = static_cast<double>(classes.size());
    if (count < many_classes) return count;
    std::vector<double> sizes(classes.size());
    for (const Label label : labels) ++sizes[std::ranges::lower_bound(classes, label) - classes.begin()];
    ranks.sum(sizes);
    const Index rows = ranks.total(std::ssize(labels));
    const auto singles = static_cast<double>(std::ranges::count(sizes, 1.0));
    const double range = static_cast<double>(classes.back()) - static_cast<double>(classes.front()) + 1;
    const bool scattered = range > 1.25 * count || (range > count && singles > count / 4);
    require(!scattered && 2 * count <= static_cast<double>(rows),
            "the target looks continuous, with {} distinct values in {} rows: use a regressor{}", count, rows,
            scattered ? ", or if they are classes give them as text, or numbered from 0" : "");
    return count;
}

}  // namespace

void refuse_continuous_labels(const Communicator& ranks, std::span<const Label> labels) {
    checked_class_count(ranks, labels);
}

std::string check_numeric_labels(const Communicator& ranks, std::span<const Label> labels) {
    const double count = checked_class_count(ranks, labels);
    if (count < 2 * many_classes) return {};
    return fmt::format(
        "the target looks continuous, with {} distinct numbers; if they are not classes, use a regressor", count);
}

std::vector<Label> top_classes(std::span<const Label> classes, MatrixView scores) {
    std::vector<Label> labels(scores.rows());
    for (Index i = 0; i < scores.rows(); ++i) {
        Index top = scores.cols() == 1 && scores(i, 0) > 0 ? 1 : 0;
        for (Index k = 1; k < scores.cols(); ++k) top = scores(i, k) > scores(i, top) ? k : top;
        labels[i] = classes[top];
    }
    return labels;
}

}  // namespace mercer
