#include "kinds/classifier.hpp"

#include <fmt/format.h>

#include <cmath>

#include "kinds/classes.hpp"
#include "models/scores.hpp"

namespace mercer::cli {
namespace {

/// Sensitivity and specificity: of the second of two classes, or else the mean over the classes.
void add_rates(Report& report, const Table& table, std::span<const Label> classes, std::span<const Label> truth,
               std::span<const Label> predicted) {
    const ClassRates rates = overall_rates(class_rates(classes, truth, predicted));
    const std::string scope = classes.size() == 2
                                  ? fmt::format("{} is positive", to_text(label_text(table, classes[1])))
                                  : "mean of the classes";
    const auto add = [&](const std::string& key, double rate) {
        if (std::isnan(rate)) return report.add(key, nullptr);
        report.add(key, rate, fmt::format("{:.4f} ({})", rate, scope));
    };
    add("sensitivity", rates.sensitivity);
    add("specificity", rates.specificity);
}

}  // namespace

Json Classifier::class_names() const {
    Json names = Json::array();
    for (const Label label : classes_) names.push_back(labels_.empty() ? Json(label) : Json(labels_[label]));
    return names;
}

std::vector<TextColumn> Classifier::predictions(const Context& context, const Table& table) const {
    TextColumn column{"prediction", {}};
    for (const Label label : answers(context, table)) column.cells.push_back(label_text(table, label));
    return {column};
}

std::vector<TextColumn> Classifier::probability_columns(const Context& context, const Table& table) const {
    const Matrix values = probabilities(context, table);
    if (values.cols() == 0) return Predictor::probability_columns(context, table);
    std::vector<std::string> names;
    names.reserve(classes_.size());
    for (const Label label : classes_) names.push_back("proba_" + label_text(table, label));
    return number_columns(names, values);
}

void Classifier::add_scores(Report& report, const Context& context, const Table& table) const {
    const std::vector<Label> truth = class_labels(table);
    require_known_class(table, truth, classes_);
    warn_of_unknown_classes(table, truth, classes_);
    const std::vector<Label> predicted = answers(context, table);
    add_accuracy(report, truth, predicted);
    add_rates(report, table, classes_, truth, predicted);
    add_confusion_matrix(report, truth, predicted);
}

void Classifier::add_confusion_matrix(Report& report, std::span<const Label> truth,
                                      std::span<const Label> predicted) const {
    constexpr std::size_t most_classes = 1000;
    constexpr std::size_t most_classes_shown = 30;
    if (classes_.size() > most_classes) return;
    const Json counts = confusion_matrix(classes_, truth, predicted);
    const Json names = class_names();
    report.add("classes", names);
    std::vector<std::vector<std::string>> cells;
    if (classes_.size() <= most_classes_shown) {
        cells.push_back({"true \\ predicted"});
        for (std::size_t i = 0; i < classes_.size(); ++i) {
            cells.front().push_back(to_text(names[i]));
            cells.push_back({to_text(names[i])});
            for (const Json& count : counts[i]) cells.back().push_back(to_text(count));
        }
    }
    report.add_grid("confusion_matrix", counts, cells);
}

}  // namespace mercer::cli
