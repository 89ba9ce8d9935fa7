#include "kinds/classes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "console.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"
#include "option_values.hpp"

namespace mercer::cli {
namespace {

/// A typed label as `label_text` would write it, so that "+1" and "1.0" find class 1.
std::string canonical(const Table& table, const std::string& typed) {
    const auto number = io::parse_number(typed);
    return table.labels.empty() && number ? fmt::to_string(*number) : typed;
}

/// The first few distinct ones.
std::string some_labels(const Table& table, std::span<const Label> labels) {
    constexpr std::size_t most = 10;
    const std::set<Label> distinct(labels.begin(), labels.end());
    std::vector<std::string> texts;
    for (const Label label : distinct) {
        if (texts.size() < most) texts.push_back(io::quote(label_text(table, label)));
    }
    if (distinct.size() > most) texts.push_back(fmt::format("and {} more", distinct.size() - most));
    return fmt::to_string(fmt::join(texts, ", "));
}

}  // namespace

std::string label_text(const Table& table, Label label) {
    return table.labels.empty() ? std::to_string(label) : table.labels.at(label);
}

void require_two_classes(const Table& table, std::span<const Label> labels) {
    if (std::ranges::count(labels, labels.front()) < std::ssize(labels)) return;
    throw FormatError(fmt::format("{}: every training row has the label {}, and a classifier needs two classes",
                                  table.source, io::quote(label_text(table, labels.front()))));
}

void require_known_class(const Table& table, std::span<const Label> labels, std::span<const Label> known) {
    if (std::ranges::any_of(labels, [known](Label label) { return std::ranges::binary_search(known, label); })) return;
    throw FormatError(
        fmt::format("{}: none of its labels is known to the model, so there is no score: it has {}, and the "
                    "model has {}",
                    table.source, some_labels(table, labels), some_labels(table, known)));
}

void warn_of_unknown_classes(const Table& table, std::span<const Label> labels, std::span<const Label> known) {
    const auto is_unknown = [known](Label label) { return !std::ranges::binary_search(known, label); };
    const auto first = std::ranges::find_if(labels, is_unknown);
    if (first == labels.end()) return;
    warn(fmt::format("{}:{}: a label that training never saw, such as {}, counts as wrong ({})", table.source,
                     table.lines[first - labels.begin()], io::quote(label_text(table, *first)),
                     io::count_of(std::ranges::count_if(labels, is_unknown), "row")));
}

void add_accuracy(Report& report, std::span<const Label> truth, std::span<const Label> predicted) {
    Index right = 0;
    for (std::size_t row = 0; row < truth.size(); ++row) right += truth[row] == predicted[row] ? 1 : 0;
    const double accuracy = static_cast<double>(right) / static_cast<double>(truth.size());
    report.add("accuracy", accuracy, fmt::format("{:.4f} ({} of {})", accuracy, right, truth.size()));
}

void ClassWeights::add_to(Command& command) {
    command.add_option("--class-weight", "WEIGHTS", "balanced, or factors by label, such as cat:2,dog:0.5",
                       [this](const std::string& text) { set(text); });
}

void ClassWeights::set(const std::string& text) {
    balanced_ = text == "balanced";
    if (balanced_) return;
    std::istringstream list(text);
    for (std::string item; std::getline(list, item, ',');) {
        const std::size_t colon = item.rfind(':');
        if (colon == std::string::npos) throw UsageError(io::quote(item) + " is neither balanced nor LABEL:WEIGHT");
        const double weight = to_number(std::string(io::trim(item.substr(colon + 1))));
        if (weight < 0) throw UsageError(io::quote(item) + " has a negative weight");
        weights_.emplace_back(io::trim(item.substr(0, colon)), weight);
    }
}

std::map<Label, double> ClassWeights::resolve(const Table& table, std::span<const Label> labels) const {
    std::map<Label, double> counts;
    for (const Label label : labels) counts[label] += 1;

    std::map<Label, double> weights;
    std::vector<std::string> names;
    for (const auto& [label, count] : counts) {
        names.push_back(label_text(table, label));
        // rows / (classes × rows of the class)
        if (balanced_)
            weights[label] = static_cast<double>(labels.size()) / (static_cast<double>(counts.size()) * count);
    }
    for (const auto& [typed, weight] : weights_) {
        const auto found = std::ranges::find(names, canonical(table, typed));
        if (found == names.end()) {
            throw InvalidArgument(fmt::format("{}: --class-weight names {}, but the labels are {}{}", table.source,
                                              io::quote(typed), to_text(names), io::suggestion(typed, names)));
        }
        weights[std::next(counts.begin(), found - names.begin())->first] = weight;
    }
    return weights;
}

Json ClassWeights::parameter(const Table& table) const {
    if (balanced_) return "balanced";
    Json weights;
    for (const auto& [typed, weight] : weights_) weights[canonical(table, typed)] = weight;
    return weights;
}

}  // namespace mercer::cli
