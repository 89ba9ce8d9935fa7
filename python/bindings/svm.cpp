#include "svm.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>

#include "core/context_impl.hpp"
#include "mercer/svm_validation.hpp"
#include "models/class_labels.hpp"
#include "models/svm/collapse.hpp"
#include "models/svm/validation_scores.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

using Weights = HostVector<double>;
using FoldRows = std::vector<std::pair<HostVector<Index>, HostVector<Index>>>;

/// The model, and the name of its `Collapse`. One-class has no `y`.
template <class Options, class... Targets>
auto fit_and_diagnose(const Resources& resources, const Options& options, const Weights& weights, const Samples& x,
                      Targets... y) {
    return run(resources, [&](const Context& context) {
        constexpr std::array names = {"", "constant", "narrow kernel"};
        auto model = fit(context, x, y..., options, as_span(weights));
        const Collapse collapse =
            model.parts().summary.converged ? find_collapse(context, model, x, y..., as_span(weights)) : Collapse::none;
        return std::pair(std::move(model), std::string(names[static_cast<std::size_t>(collapse)]));
    });
}

void add_other_scores(const nb::dict& means, const Validation& validation, std::span<const Label> labels,
                      std::span<const Fold> folds) {
    std::vector<double> sensitivities;
    std::vector<double> specificities;
    for (const ClassRates& rates : mean_rates(validation, labels, folds)) {
        sensitivities.push_back(rates.sensitivity);
        specificities.push_back(rates.specificity);
    }
    means["accuracy"] = to_python(mean_accuracy(validation, labels, folds));
    means["sensitivity"] = to_python(std::move(sensitivities));
    means["specificity"] = to_python(std::move(specificities));
}

void add_other_scores(const nb::dict& means, const Validation& validation, std::span<const double> targets,
                      std::span<const Fold> folds) {
    means["r2"] = to_python(mean_r_squared(validation, targets, folds));
    means["rmse"] = to_python(mean_rmse(validation, targets, folds));
}

template <class Options>
nb::class_<Options> bind_options(nb::module_& module, const char* name) {
    return nb::class_<Options>(module, name)
        .def(nb::init<>())
        .def_rw("kernel", &Options::kernel, nb::arg("kernel").none())
        .def_rw("tol", &Options::tol)
        .def_rw("max_iter", &Options::max_iter)
        .def_rw("nu", &Options::nu)
        .def_rw("shrinking", &Options::shrinking)
        .def("set_chunking", [](Options& self, Index size, double keep) { self.chunking = {size, keep}; });
}

/// The options of a formulation that has a target, with `fit` and `cross_validate`.
template <class Options, class Target>
nb::class_<Options> bind_supervised(nb::module_& module, const char* name) {
    using Targets = HostVector<Target>;
    return bind_options<Options>(module, name)
        .def_rw("C", &Options::C)
        .def("fit",
             [](const Options& self, const Resources& resources, const BorrowedSamples& x, const Targets& y,
                const Weights& weights) { return fit_and_diagnose(resources, self, weights, x.get(), as_span(y)); })
        .def("cross_validate", [](const Options& self, const Resources& resources, const BorrowedSamples& x,
                                  const Targets& y, const Weights& weights, const FoldRows& rows,
                                  const std::vector<Kernel>& kernels, const std::vector<double>& costs) {
            std::vector<Fold> folds;
            for (const auto& [training, test] : rows) {
                folds.push_back(
                    {{training.data(), training.data() + training.size()}, {test.data(), test.data() + test.size()}});
            }
            std::vector<Target> all_targets;
            Validation validation = run(resources, [&](const Context& context) {
                all_targets = context.impl().communicator->gather(as_span(y));
                return cross_validate(context, x.get(), as_span(y), self, folds, {kernels, costs}, as_span(weights));
            });
            const nb::dict means;
            add_other_scores(means, validation, std::span<const Target>(all_targets), folds);
            return nb::make_tuple(std::move(validation), means);
        });
}

}  // namespace

void bind_svm(nb::module_& module) {
    nb::class_<BorrowedSamples>(module, "BorrowedSamples")
        .def(nb::init<const BorrowedMatrix&, bool>())
        .def(nb::init<const HostVector<Index>&, const HostVector<std::int32_t>&, const BorrowedMatrix&, Index>());
    bind_svm_models(module);

    nb::class_<Validation>(module, "Validation")
        .def_prop_ro("answers", [](const Validation& self) { return to_python(self.answers); })
        .def_prop_ro("scores", [](const Validation& self) { return to_python(self.scores); })
        .def("answers_one_class", answers_one_class)
        .def_ro("violation", &Validation::violation)
        .def_ro("converged", &Validation::converged);

    bind_supervised<SvcOptions, Label>(module, "SvcOptions")
        .def_rw("class_weight", &SvcOptions::class_weight)
        .def_rw("probability", &SvcOptions::probability)
        .def_rw("seed", &SvcOptions::seed);
    bind_supervised<SvrOptions, double>(module, "SvrOptions").def_rw("epsilon", &SvrOptions::epsilon);
    bind_options<OneClassOptions>(module, "OneClassOptions")
        .def("fit", [](const OneClassOptions& self, const Resources& resources, const BorrowedSamples& x,
                       const Weights& weights) { return fit_and_diagnose(resources, self, weights, x.get()); });

    module.def("check_numeric_labels", [](const Resources& resources, const HostVector<Label>& labels) {
        return run(resources, [&](const Context& context) {
            const Communicator& ranks = *context.impl().communicator;
            return ranks.together([&] { return check_numeric_labels(ranks, as_span(labels)); });
        });
    });
    module.def("scale_gamma", [](const Resources& resources, const BorrowedSamples& x) {
        return run(resources, [&](const Context& context) { return scale_gamma(context, x.get()); });
    });
    module.def("default_gammas", [](const Resources& resources, const BorrowedSamples& x) {
        return run(resources, [&](const Context& context) { return default_gammas(context, x.get()); });
    });
}

}  // namespace mercer::python
