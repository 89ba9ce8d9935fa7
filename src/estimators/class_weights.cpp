#include "estimators/class_weights.hpp"

#include <fmt/format.h>

#include <sstream>

#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "estimators/datasets.hpp"
#include "estimators/front_end.hpp"
#include "io/text/text.hpp"
#include "mercer/metrics.hpp"
#include "models/class_labels.hpp"

namespace mercer::estimators {
namespace {

constexpr std::string_view expected = "'balanced', or a weight for each of some labels";

Record parse_weights(const std::string& text) {
    Record weights;
    std::istringstream list(text);
    for (std::string item; std::getline(list, item, ',');) {
        const std::size_t colon = item.rfind(':');
        if (colon == std::string::npos) refuse("class_weight", fmt::format("{}, as LABEL:WEIGHT", expected), item);
        weights.set(io::trim(item.substr(0, colon)), items_of(item.substr(colon + 1)).front());
    }
    return weights;
}

}  // namespace

ClassWeights::ClassWeights(const std::map<Label, double>& weights) {
    Record by_name;
    for (const auto& [label, weight] : weights) by_name.set(std::to_string(label), weight);
    if (!weights.empty()) value_ = by_name;
}

void ClassWeights::declare(OptionTable& table) {
    table
        .custom(
            "class_weight", "WEIGHTS", "balanced, or factors by label, such as cat:2,dog:0.5",
            [this] { return value_; }, [this](const Value& value) { set(value); })
        .written(Syntax::items);
}

void ClassWeights::set(const Value& value) {
    value_ = value == "none" ? Value() : value;
    if (!is_set() || is_balanced()) return;
    if (!value.is<std::string>() && !value.is<Record>()) refuse("class_weight", expected, value);
    Record weights;
    for (const auto& [label, weight] : value.is<Record>() ? value.record() : parse_weights(value.text()))
        weights.set(label, to_number("class_weight", weight, not_negative));
    value_ = weights;
}

std::map<Label, double> ClassWeights::resolve(const Context& context, const Dataset& data,
                                              std::span<const Label> also) {
    const Communicator& ranks = *context.impl().communicator;
    if (!is_set()) return {};
    if (is_balanced()) return balanced_weights(ranks.gather(data.labels));
    const std::vector<Label> classes =
        also.empty() ? all_classes(ranks, data.labels) : std::vector(also.begin(), also.end());
    std::map<Label, double> weights;
    Record respelled;
    std::optional<std::string> unknown;
    for (const auto& [typed, weight] : value_.record()) {
        const std::optional<Label> label = find_class(data, classes, typed);
        if (label) weights[*label] = weight.number();
        if (!label && !unknown) unknown = typed;
        respelled.set(label ? name_of(data, *label) : typed, weight);
    }
    // As in scikit-learn, a spare label is no slip if every class has its weight: these rows may just lack that class.
    if (unknown && weights.size() < classes.size()) {
        throw InvalidArgument(fmt::format("the class weights name {}, but {}", io::quote(*unknown),
                                          known_classes(data, classes, *unknown)));
    }
    value_ = respelled;
    return weights;
}

std::vector<double> class_weights(const Context& context, const Dataset& data, const Value& class_weight) {
    const Communicator& ranks = *context.impl().communicator;
    return ranks.together([&] {
        ClassWeights option;
        OptionTable table;
        option.declare(table);
        table.set({{"class_weight", class_weight}});
        const std::map<Label, double> weights = option.resolve(context, data);
        std::vector<double> factors;
        for (const Label label : all_classes(ranks, data.labels))
            factors.push_back(weights.contains(label) ? weights.at(label) : 1);
        return factors;
    });
}

std::string check_numeric_labels(const Context& context, std::span<const Label> labels) {
    const Communicator& ranks = *context.impl().communicator;
    return ranks.together([&] { return mercer::check_numeric_labels(ranks, labels); });
}

}  // namespace mercer::estimators
