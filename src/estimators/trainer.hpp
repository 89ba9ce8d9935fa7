#pragma once

#include <fmt/format.h>

#include <any>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <typeinfo>
#include <vector>

#include "estimators/model.hpp"
#include "estimators/options.hpp"
#include "mercer/folds.hpp"

// What a kind of model supplies. Each family has its files in kinds/, and a line in kinds.cpp.

namespace mercer::estimators {

/// One call of a trainer.
struct Fit {
    const Context& context;
    /// Its encoding is set, its y is in the units of training, and its rows are dense unless the kind keeps them
    /// sparse.
    const Dataset& data;
    /// What a front end passes that is no parameter, as estimators/front_end.hpp lists.
    const std::any& extra;
    std::vector<Warning> warnings = {};
    Record notes = {};

    template <class... Args>
    void warn(Warning::Cause cause, fmt::format_string<Args...> message, Args&&... args) {
        warnings.push_back({cause, fmt::format(message, std::forward<Args>(args)...)});
    }
};

inline const Encoding& encoding_of(const Fit& fit) {
    // NOLINTNEXTLINE(*-unchecked-optional-access): `prepare` sets it.
    return *fit.data.encoding;
}

/// Throws `InvalidArgument` unless y is one column.
std::vector<double> one_target(const Dataset& data);

/// The settings of one fit. It cannot be copied, since its table refers to its members.
class Trainer {
public:
    Trainer() = default;
    Trainer(const Trainer&) = delete;
    Trainer& operator=(const Trainer&) = delete;
    virtual ~Trainer() = default;

    /// A subclass declares its options here in its constructor.
    OptionTable table;

    /// It may settle an option that depends on the data, and the model then stores that value.
    virtual ModelPointer fit(Fit& fit) = 0;

    /// Throws `ParameterError` for options that do not go together.
    virtual void check() const {}
    /// Why it is a slip to give this option beside the others, or to search over it. Empty if it is none.
    virtual std::string why_unused(std::string_view /*name*/, bool /*is_searched*/) const { return {}; }
    /// Whether features of very different ranges deserve a hint at scaling them.
    virtual bool minds_scales() const { return true; }
    /// Whether a feature far from 0 does too.
    virtual bool minds_offsets() const { return false; }
    /// How the program scales features beside these options, given the kind's `FirstTry::normalize`.
    virtual Normalize first_try_normalize(Normalize usual) const { return usual; }

    // For a search.
    virtual std::map<Label, double> class_weights(const Context& /*context*/, const Dataset& /*data*/) { return {}; }
    /// Whether a column of x stands for each training row.
    virtual bool is_pairwise() const { return false; }
    /// The values to try for the options that the user gave none.
    virtual Record default_grid(const Context& /*context*/, const Dataset& /*data*/) const { return {}; }
    /// The options in which the points of one `cross_validate` may differ, if it can give such predictions.
    virtual std::optional<std::vector<std::string>> one_pass_options(Index /*classes*/,
                                                                     const Outputs& /*wanted*/) const {
        return std::nullopt;
    }
    /// For each point, a trainer of this one's type, the predictions for the test rows of one fold after another.
    virtual std::vector<Predictions> cross_validate(Fit& /*fit*/, std::span<Trainer* const> /*points*/,
                                                    std::span<const Fold> /*folds*/) {
        return {};
    }
};

struct Kind {
    KindInfo info;
    std::function<std::unique_ptr<Trainer>()> make_trainer;
    const std::type_info* type;
    ModelPointer (*wrap)(const std::any& typed);
    ModelPointer (*read)(const PartReader& reader);
};

/// `arguments` go to the constructor of `TrainerType`.
template <class TrainerType, class ModelType, class... Arguments>
Kind make_kind(KindInfo info, const Arguments&... arguments) {
    using Typed = typename ModelType::TypedModel;
    info.parameters = TrainerType(arguments...).table.infos();
    return {std::move(info), [arguments...] { return std::make_unique<TrainerType>(arguments...); }, &typeid(Typed),
            [](const std::any& typed) { return ModelType::wrap(std::any_cast<const Typed&>(typed)); }, ModelType::read};
}

std::span<const Kind> all_kinds();
/// Null for an unknown name.
const Kind* find_kind(std::string_view name);

/// With its options set and checked.
std::unique_ptr<Trainer> make_trainer(std::string_view kind, const Parameters& parameters);

/// The same context, with a checkpoint that refuses the state of a fit under other options.
Context bound_to(const Context& context, std::string_view kind, const Trainer& trainer);

/// The trainer's values as a model keeps them: without lists as long as the data.
Parameters stored_parameters(const Trainer& trainer);

/// Throws `ParameterError`, on every rank, unless the values that a trainer took from typed options are in range.
void check_typed(const Context& context, std::string_view kind, const Trainer& trainer);

/// The public `fit` for typed options, from which `trainer` was made: it checks them, and gives them to the model.
template <class Train>
auto fit_typed(const Context& context, std::string_view kind, const Trainer& trainer, const Train& train) {
    check_typed(context, kind, trainer);
    auto model = train(bound_to(context, kind, trainer));
    attach_parameters(model, stored_parameters(trainer));
    return model;
}

}  // namespace mercer::estimators
