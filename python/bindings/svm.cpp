#include "mercer/svm.hpp"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <type_traits>

#include "arrays.hpp"
#include "io/widen.hpp"
#include "models.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

/// Calls `visit(name, member)` for each member of `SvcParts`.
template <class Visit>
void for_each_part(const Visit& visit) {
    visit("kernel", &SvcParts::kernel);
    visit("classes", &SvcParts::classes);
    visit("support_vectors", &SvcParts::support_vectors);
    visit("support_rows", &SvcParts::support_rows);
    visit("support_counts", &SvcParts::support_counts);
    visit("coefficients", &SvcParts::coefficients);
    visit("intercepts", &SvcParts::intercepts);
    visit("objectives", &SvcParts::objectives);
    visit("iterations", &SvcParts::iterations);
    visit("violation", &SvcParts::violation);
    visit("converged", &SvcParts::converged);
    visit("device", &SvcParts::device);
}

template <class Part>
nb::object export_part(const Part& part, nb::handle model) {
    if constexpr (std::is_same_v<Part, Kernel>) {
        return nb::cast(part.to_string());
    } else if constexpr (requires { read_only_view(part, model); }) {
        return read_only_view(part, model);
    } else {
        return nb::cast(part);
    }
}

void bind_svc_model(nb::module_& module) {
    auto model = bind_model<SvcModel>(module, "SvcModel");
    for_each_part([&](const char* name, auto member) {
        model.def_prop_ro(name, [member](nb::pointer_and_handle<SvcModel> self) {
            return export_part(self.p->parts().*member, self.h);
        });
    });
    model.def("with_classes", [](const SvcModel& self, const HostVector<Label>& classes) {
        SvcParts parts = self.parts();
        parts.classes.assign(classes.data(), classes.data() + classes.size());
        return SvcModel(std::move(parts));
    });
    model.def("decision_function", [](const SvcModel& self, const Resources& resources, const BorrowedMatrix& x) {
        return to_python(
            run(resources, [&](const Context& context) { return decision_function(context, self, x.view()); }));
    });
    model.def("predict", [](const SvcModel& self, const Resources& resources, const BorrowedMatrix& x) {
        return to_python(run(resources, [&](const Context& context) { return predict(context, self, x.view()); }));
    });
}

}  // namespace

void bind_svm(nb::module_& module) {
    bind_svc_model(module);
    module.def("widen", &io::widen);

    nb::class_<SvcOptions>(module, "SvcOptions")
        .def(nb::init<std::optional<Kernel>, double, double, Index, std::map<Label, double>>(),
             nb::arg("kernel").none(), nb::arg("C"), nb::arg("tol"), nb::arg("max_iter"), nb::arg("class_weight"));

    module.def("scale_gamma", [](const Resources& resources, const BorrowedMatrix& x) {
        return run(resources, [&](const Context& context) { return scale_gamma(context, x.view()); });
    });
    module.def("fit_svc", [](const Resources& resources, const BorrowedMatrix& x, const HostVector<Label>& labels,
                             const SvcOptions& options, const HostVector<double>& sample_weight) {
        return run(resources, [&](const Context& context) {
            return fit(context, x.view(), as_span(labels), options, as_span(sample_weight));
        });
    });
}

}  // namespace mercer::python
