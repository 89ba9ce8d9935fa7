#include "mercer/density.hpp"

#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "models.hpp"
#include "models/density/density_kernel.hpp"
#include "resources.hpp"

namespace mercer::python {

void bind_density(nb::module_& module) {
    using Model = KernelDensityModel;
    bind_model<Model>(module, "KernelDensityModel")
        .def_prop_ro("kernel", [](const Model& self) { return name_of(self.parts().kernel); })
        .def_prop_ro("bandwidth", [](const Model& self) { return to_python(self.parts().bandwidth); })
        .def_prop_ro("device", [](const Model& self) { return self.parts().device; })
        .def("predict", on_rows<Model>(predict))
        .def("sample",
             [](const Model& self, Index count, std::uint64_t seed) { return to_python(sample(self, count, seed)); });

    module.def(
        "fit_density", [](const Resources& resources, const BorrowedMatrix& x, const HostVector<double>& sample_weight,
                          const std::string& kernel, const std::variant<std::string, std::vector<double>>& bandwidth,
                          double atol, double rtol) {
            KernelDensityOptions options{.kernel = parse_density_kernel(kernel), .atol = atol, .rtol = rtol};
            if (const auto* rule = std::get_if<std::string>(&bandwidth)) {
                options.bandwidth = parse_bandwidth_rule(*rule);
            } else {
                options.bandwidth = PerFeature(std::get<std::vector<double>>(bandwidth));
            }
            return run(resources,
                       [&](const Context& context) { return fit(context, x.view(), options, as_span(sample_weight)); });
        });
    module.def("sheather_jones", [](const Resources& resources, const BorrowedMatrix& x, bool exact) {
        return to_python(
            run(resources, [&](const Context& context) { return sheather_jones(context, x.view(), {exact}); }));
    });
}

}  // namespace mercer::python
