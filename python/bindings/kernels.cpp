#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <optional>

#include "arrays.hpp"
#include "mercer/kernel_sum.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

nb::object sum(const Resources& resources, const Kernel& kernel, const BorrowedMatrix& targets,
               const BorrowedMatrix& sources, const BorrowedMatrix* weights) {
    const auto weights_view = weights ? std::optional(weights->view()) : std::nullopt;
    return to_python(run(resources, [&](const Context& context) {
        return kernel_sum(context, targets.view(), sources.view(), weights_view, {.kernel = kernel});
    }));
}

nb::object matrix(const Resources& resources, const Kernel& kernel, const BorrowedMatrix& a, const BorrowedMatrix* b) {
    return to_python(run(resources, [&](const Context& context) {
        return b ? kernel_matrix(context, a.view(), b->view(), kernel) : kernel_matrix(context, a.view(), kernel);
    }));
}

}  // namespace

void bind_kernels(nb::module_& module) {
    nb::class_<Kernel>(module, "Kernel")
        .def_static("gaussian", &Kernel::gaussian)
        .def_static("rbf", &Kernel::rbf)
        .def_static("linear", &Kernel::linear)
        .def_static("polynomial", &Kernel::polynomial)
        .def_static("sigmoid", &Kernel::sigmoid)
        .def("__str__", &Kernel::to_string);

    module.def("kernel_sum", &sum, nb::arg("resources"), nb::arg("kernel"), nb::arg("targets"), nb::arg("sources"),
               nb::arg("weights") = nb::none());
    module.def("kernel_matrix", &matrix, nb::arg("resources"), nb::arg("kernel"), nb::arg("a"),
               nb::arg("b") = nb::none());
}

}  // namespace mercer::python
