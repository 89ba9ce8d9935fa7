#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "models.hpp"
#include "models/gp/gp_fit.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

using Rows = const BorrowedMatrix&;
using Values = const HostVector<double>&;
/// The fields of a `FreeParameter`, in order.
using ParameterFields = std::tuple<int, double, double, double, std::vector<std::tuple<Index, Index>>, Index, double>;

std::vector<double> to_vector(Values values) { return {values.data(), values.data() + values.size()}; }

std::vector<FreeParameter> to_parameters(const std::vector<ParameterFields>& list) {
    std::vector<FreeParameter> parameters;
    for (const auto& [role, value, lower, upper, places, feature, power] : list) {
        parameters.push_back({static_cast<FreeParameter::Role>(role), value, lower, upper, {}, feature, power});
        for (const auto& [term, part] : places) parameters.back().places.push_back({term, part});
    }
    return parameters;
}

template <class Model>
nb::class_<Model> bind_expansion(nb::module_& module, const char* name) {
    using Self = nb::pointer_and_handle<Model>;
    return bind_model<Model>(module, name)
        .def_prop_ro("kernel", [](const Model& self) { return self.parts().expansion.kernel; })
        .def_prop_ro("points", [](Self self) { return read_only_view(self.p->parts().expansion.points, self.h); })
        .def_prop_ro("weights", [](Self self) { return read_only_view(self.p->parts().expansion.weights, self.h); })
        .def_prop_ro("collapsed", [](const Model& self) { return self.parts().expansion.collapsed; })
        .def("predict", on_rows<Model>(predict));
}

/// `predict_deviation` or `predict_covariance`.
template <auto Function>
nb::object uncertainty(const GaussianProcessModel& self, const Resources& resources, Rows x, bool include_noise) {
    return to_python(
        run(resources, [&](const Context& context) { return Function(context, self, x.view(), include_noise); }));
}

void bind_gaussian_process(nb::module_& module) {
    using Model = GaussianProcessModel;
    bind_expansion<Model>(module, "GaussianProcessModel")
        .def_prop_ro("summary", [](const Model& self) { return self.parts().summary; })
        .def_prop_ro("targets",
                     [](nb::pointer_and_handle<Model> self) { return read_only_view(self.p->parts().targets, self.h); })
        .def_prop_ro("noise", [](const Model& self) { return self.parts().noise; })
        .def_prop_ro("learning_converged", [](const Model& self) { return self.parts().learning_converged; })
        .def("deviation", &uncertainty<predict_deviation>)
        .def("covariance", &uncertainty<predict_covariance>)
        .def("sample",
             [](const Model& self, const Resources& resources, Rows x, Index count, std::uint64_t seed,
                bool include_noise) {
                 return to_python(run(resources, [&](const Context& context) {
                     return sample(context, self, x.view(), count, seed, include_noise);
                 }));
             })
        .def("likelihood",
             [](const Model& self, const Resources& resources) {
                 const LogLikelihood found =
                     run(resources, [&](const Context& context) { return log_marginal_likelihood(context, self); });
                 return std::tuple(found.value, found.standard_error);
             })
        .def("likelihood_under", [](const Model& self, const Resources& resources, const Kernel& kernel, double noise,
                                    const std::vector<ParameterFields>& parameters) {
            const Likelihood found = run(resources, [&](const Context& context) {
                return likelihood_under(context, self, {kernel, noise}, to_parameters(parameters));
            });
            return std::tuple(found.log.value, found.gradient);
        });

    module.def("fit_gaussian_process",
               [](const Resources& resources, Rows x, Rows y, const Kernel& kernel,
                  const std::vector<ParameterFields>& parameters, Values alpha, bool normalize_y, bool learn_noise,
                  double noise, Index restarts, std::uint64_t seed, std::string_view solver, double tol) {
                   const GaussianProcessOptions options{.kernel = kernel,
                                                        .alpha = to_vector(alpha),
                                                        .normalize_y = normalize_y,
                                                        .learn_noise = learn_noise,
                                                        .noise = noise > 0 ? std::optional(noise) : std::nullopt,
                                                        .restarts = restarts,
                                                        .seed = seed,
                                                        .solver = parse_linear_solver(solver),
                                                        .tol = tol};
                   const GaussianProcessFit found = run(resources, [&](const Context& context) {
                       return fit_gaussian_process(context, x.view(), y.view(), options, to_parameters(parameters));
                   });
                   return std::tuple(found.model, found.values);
               });
    module.def("correlated_normals", [](const Resources& resources, Rows covariance, Index count, std::uint64_t seed) {
        return to_python(run(resources, [&](const Context& context) {
            return correlated_normals(context, covariance.view(), count, seed);
        }));
    });
}

}  // namespace

void bind_regression(nb::module_& module) {
    nb::class_<SolveSummary>(module, "SolveSummary")
        .def_prop_ro("solver", [](const SolveSummary& self) { return name_of(self.solver); })
        .def_ro("iterations", &SolveSummary::iterations)
        .def_ro("residual", &SolveSummary::residual)
        .def_ro("converged", &SolveSummary::converged)
        .def_ro("device", &SolveSummary::device);
    module.def("kernel_solve", [](const Resources& resources, const Kernel& kernel, Rows points, Rows rhs, double ridge,
                                  double tol, std::string_view solver) {
        const KernelSolution found = run(resources, [&](const Context& context) {
            return kernel_solve(context, points.view(), rhs.view(), {kernel, ridge, tol, parse_linear_solver(solver)});
        });
        return nb::make_tuple(to_python(found.x), SolveSummary(found.summary));
    });

    bind_expansion<KernelRidgeModel>(module, "KernelRidgeModel")
        .def_prop_ro("summary", [](const KernelRidgeModel& self) { return self.parts().summary; });
    module.def("fit_kernel_ridge", [](const Resources& resources, Rows x, Rows y, Values sample_weight,
                                      const Kernel& kernel, Values alpha, double tol, std::string_view solver) {
        const KernelRidgeOptions options{kernel, to_vector(alpha), tol, parse_linear_solver(solver)};
        return run(resources, [&](const Context& context) {
            return fit(context, x.view(), y.view(), options, as_span(sample_weight));
        });
    });

    bind_expansion<RbfModel>(module, "RbfModel")
        .def_prop_ro("iterations", [](const RbfModel& self) { return self.parts().iterations; })
        .def_prop_ro("gain", [](const RbfModel& self) { return self.parts().gain; })
        .def_prop_ro("converged", [](const RbfModel& self) { return self.parts().converged; })
        .def_prop_ro("device", [](const RbfModel& self) { return self.parts().device; });
    module.def("fit_rbf", [](const Resources& resources, Rows x, Rows y, Index centers, const Kernel& kernel,
                             double alpha, double tol, Index max_iterations, std::uint64_t seed) {
        const RbfOptions options{centers, kernel, alpha, tol, max_iterations, seed};
        return run(resources, [&](const Context& context) { return fit(context, x.view(), y.view(), options); });
    });
    bind_gaussian_process(module);
}

}  // namespace mercer::python
