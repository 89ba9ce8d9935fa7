// What a Gaussian process has beyond `fit` and `predict`.

#include <nanobind/operators.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "bindings.hpp"
#include "model.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

using estimators::LearnableKernel;
using Rows = const BorrowedMatrix&;
using Process = GaussianProcessModel;

template <auto Member>
auto of_each_parameter(const LearnableKernel& kernel) {
    std::vector<std::remove_cvref_t<decltype(kernel.parameters[0].*Member)>> list;
    list.reserve(kernel.parameters.size());
    for (const FreeParameter& parameter : kernel.parameters) list.push_back(parameter.*Member);
    return list;
}

void bind_learnable_kernel(nb::module_& module) {
    const auto learn = [](LearnableKernel& self, std::string_view role, const std::string& name,
                          const std::vector<double>& values, const std::vector<std::pair<double, double>>& pairs,
                          double power) {
        std::vector<Bounds> bounds;
        bounds.reserve(pairs.size());
        for (const auto& [lower, upper] : pairs) bounds.push_back({lower, upper});
        self.learn(role, name, values, bounds, power);
    };
    nb::class_<LearnableKernel>(module, "LearnableKernel")
        .def(nb::init<std::optional<Kernel>, std::optional<double>>(), nb::arg("kernel").none(),
             nb::arg("noise") = nb::none())
        .def_ro("kernel", &LearnableKernel::kernel)
        .def_ro("noise", &LearnableKernel::noise)
        .def_prop_ro("features", &of_each_parameter<&FreeParameter::feature>)
        .def_prop_ro("values", &of_each_parameter<&FreeParameter::value>)
        .def_prop_ro("lower", &of_each_parameter<&FreeParameter::lower>)
        .def_prop_ro("upper", &of_each_parameter<&FreeParameter::upper>)
        .def("learn", learn)
        .def("pow", &LearnableKernel::pow)
        .def(nb::self + nb::self)
        .def(nb::self * nb::self);
}

/// `predict_deviation` or `predict_covariance`.
template <auto Function, class... Options>
nb::any uncertainty(const Resources& resources, const BoundModel& model, Rows x, bool include_noise,
                    Options... options) {
    return to_python(run(resources, [&](const Context& context) {
        return Function(context, model.as<Process>(), x.view(), include_noise, options...);
    }));
}

void bind_optimisation(nb::module_& module) {
    module.def("predict_gradient", [](const Resources& resources, const BoundModel& model, Rows x) {
        return to_python(run(resources, [&](const Context& context) {
            return predict_gradient(context, model.as<Process>(), x.view());
        }));
    });
    module.def("predict_deviation_gradient",
               [](const Resources& resources, const BoundModel& model, Rows x, bool include_noise) {
                   return to_python(run(resources, [&](const Context& context) {
                       return predict_deviation_gradient(context, model.as<Process>(), x.view(), include_noise);
                   }));
               });
    module.def("update_process", [](const Resources& resources, const BoundModel& model, Rows x, Rows y,
                                    const std::vector<double>& alpha) {
        const Process updated = run(resources, [&](const Context& context) {
            return update(context, model.as<Process>(), x.view(), y.view(), alpha);
        });
        return BoundModel{Estimator(updated).impl().model};
    });
}

using Classifier = GaussianProcessClassifierModel;

/// `latent_mean` or `latent_variance`.
template <auto Function>
nb::any latent_moment(const Resources& resources, const BoundModel& model, Rows x) {
    return to_python(
        run(resources, [&](const Context& context) { return Function(context, model.as<Classifier>(), x.view()); }));
}

void bind_classifier(nb::module_& module) {
    module.def("mean_probability", &mean_probability);
    module.def("latent_mean", &latent_moment<latent_mean>);
    module.def("latent_variance", &latent_moment<latent_variance>);
    module.def("laplace_likelihood", [](const Resources& resources, const BoundModel& model) {
        const LogLikelihood found = run(resources, [&](const Context& context) {
            return log_marginal_likelihood(context, model.as<Classifier>());
        });
        return std::tuple(found.value, found.standard_error);
    });
    module.def("laplace_likelihood_under", [](const Resources& resources, const BoundModel& model, Index process,
                                              const LearnableKernel& given, bool with_gradient) {
        const Likelihood found = run(resources, [&](const Context& context) {
            return likelihood_under(context, model.as<Classifier>(), process, given.covariance(),
                                    std::span(given.parameters).first(with_gradient ? given.parameters.size() : 0));
        });
        return std::tuple(found.log.value, found.gradient);
    });
}

}  // namespace

void bind_gaussian_processes(nb::module_& module) {
    bind_optimisation(module);
    bind_classifier(module);
    bind_learnable_kernel(module);
    module.def("predict_deviation", &uncertainty<predict_deviation, std::optional<double>>, nb::arg("resources"),
               nb::arg("model"), nb::arg("x"), nb::arg("include_noise"), nb::arg("tol").none());
    module.def("predict_covariance", &uncertainty<predict_covariance>);
    module.def("sample_posterior", [](const Resources& resources, const BoundModel& model, Rows x, Index count,
                                      std::uint64_t seed, bool include_noise) {
        return to_python(run(resources, [&](const Context& context) {
            return sample(context, model.as<Process>(), x.view(), count, seed, include_noise);
        }));
    });
    module.def("sample_prior", [](const Resources& resources, const Kernel& kernel, double noise, Rows x, Index count,
                                  std::uint64_t seed, double tol) {
        return to_python(run(resources, [&](const Context& context) {
            return sample_prior(context, {kernel, noise}, x.view(), {count, seed, tol});
        }));
    });
    module.def("correlated_normals", [](const Resources& resources, Rows covariance, Index count, std::uint64_t seed) {
        return to_python(run(resources, [&](const Context& context) {
            return correlated_normals(context, covariance.view(), count, seed);
        }));
    });
    module.def("log_marginal_likelihood", [](const Resources& resources, const BoundModel& model) {
        const LogLikelihood found = run(
            resources, [&](const Context& context) { return log_marginal_likelihood(context, model.as<Process>()); });
        return std::tuple(found.value, found.standard_error);
    });
    module.def("likelihood_under", [](const Resources& resources, const BoundModel& model, const LearnableKernel& given,
                                      bool with_gradient) {
        const Likelihood found = run(resources, [&](const Context& context) {
            return likelihood_under(context, model.as<Process>(), given.covariance(),
                                    std::span(given.parameters).first(with_gradient ? given.parameters.size() : 0));
        });
        return std::tuple(found.log.value, found.gradient);
    });
}

}  // namespace mercer::python
