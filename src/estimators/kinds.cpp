#include <algorithm>

#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "estimators/trainer.hpp"
#include "io/text/text.hpp"

namespace mercer::estimators {

// Each is defined in its family's file, so that no family is compiled against another.
std::vector<Kind> svm_kinds(), linear_svm_kinds(), gaussian_process_kinds(), gaussian_process_classifier_kinds(),
    kernel_regression_kinds(), ranking_kinds(), kernel_pca_kinds(), density_kinds(), mean_shift_kinds(),
    sparse_grid_kinds(), net_kinds(), neighbour_kinds();

std::span<const Kind> all_kinds() {
    static const std::vector<Kind> all = [] {
        std::vector<Kind> list;
        for (const auto family :
             {svm_kinds, linear_svm_kinds, gaussian_process_kinds, gaussian_process_classifier_kinds,
              kernel_regression_kinds, ranking_kinds, kernel_pca_kinds, density_kinds, mean_shift_kinds,
              sparse_grid_kinds, net_kinds, neighbour_kinds}) {
            std::ranges::move(family(), std::back_inserter(list));
        }
        return list;
    }();
    return all;
}

const Kind* find_kind(std::string_view name) {
    const auto found = std::ranges::find(all_kinds(), name, [](const Kind& kind) -> auto& { return kind.info.name; });
    return found == all_kinds().end() ? nullptr : &*found;
}

std::unique_ptr<Trainer> make_trainer(std::string_view kind, const Parameters& parameters) {
    std::unique_ptr<Trainer> trainer = find_kind(kind_named(kind).name)->make_trainer();
    trainer->table.set(parameters);
    trainer->check();
    return trainer;
}

Context bound_to(const Context& context, std::string_view kind, const Trainer& trainer) {
    if (!context.impl().options.checkpoint) return context;
    Context::Impl bound = context.impl();
    bound.parameters = to_string(trainer.table.binding_values(kind_named(kind)));
    return Context(std::make_shared<const Context::Impl>(std::move(bound)));
}

Parameters stored_parameters(const Trainer& trainer) {
    constexpr std::size_t most_numbers = 100'000;
    Parameters stored;
    for (const auto& [name, value] : trainer.table.values()) {
        std::size_t count = value.is<Value::List>() ? value.list().size() : 0;
        if (count > 0 && value.list().front().is<Value::List>()) count *= value.list().front().list().size();
        if (count <= most_numbers) stored.set(name, value);
    }
    return stored;
}

void check_typed(const Context& context, std::string_view kind, const Trainer& trainer) {
    context.impl().communicator->together([&] { make_trainer(kind, trainer.table.values()); });
}

}  // namespace mercer::estimators

namespace mercer {

std::span<const KindInfo> kinds() {
    static const std::vector<KindInfo> infos = [] {
        std::vector<KindInfo> list;
        for (const estimators::Kind& kind : estimators::all_kinds()) list.push_back(kind.info);
        return list;
    }();
    return infos;
}

const KindInfo& kind_named(std::string_view name) {
    if (const estimators::Kind* kind = estimators::find_kind(name)) return kind->info;
    std::vector<std::string> names;
    for (const KindInfo& kind : kinds()) names.push_back(kind.name);
    throw InvalidArgument(fmt::format("there is no kind of model {}{}", io::quote(name), io::suggestion(name, names)));
}

Parameters complete_parameters(std::string_view kind, const Parameters& given) {
    return estimators::stored_parameters(*estimators::make_trainer(kind, given));
}

Parameters first_try_parameters(std::string_view kind, const Parameters& given) {
    Parameters all = kind_named(kind).first_try.parameters;
    all.update(given);
    const auto trainer = estimators::make_trainer(kind, all);
    Parameters used;
    for (const auto& [name, value] : all) {
        const std::string why = trainer->why_unused(name, false);
        if (why.empty()) used.set(name, value);
        if (!why.empty() && given.contains(name)) throw ParameterError(fmt::format("`{}` {}", name, why));
    }
    return used;
}

}  // namespace mercer
