#pragma once

#include <map>

#include "estimators/options.hpp"
#include "mercer/estimator.hpp"

namespace mercer::estimators {

/// The option `class_weight`: null, "balanced", a record of factors by label, or text such as "cat:2,dog:0.5".
class ClassWeights {
public:
    ClassWeights() = default;
    explicit ClassWeights(const std::map<Label, double>& weights);

    void declare(OptionTable& table);

    /// For the classes of all the ranks, and `also` those. It respells its labels as the data does.
    std::map<Label, double> resolve(const Context& context, const Dataset& data, std::span<const Label> also = {});

    bool is_balanced() const { return value_ == "balanced"; }
    bool is_set() const { return !value_.is_null(); }

private:
    void set(const Value& value);

    Value value_;
};

}  // namespace mercer::estimators
