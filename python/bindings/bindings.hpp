#pragma once

#include <nanobind/nanobind.h>

namespace mercer::python {

namespace nb = nanobind;

void bind_arrays(nb::module_& module);
void bind_resources(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_estimators(nb::module_& module);
void bind_gaussian_processes(nb::module_& module);
void bind_linear_svms(nb::module_& module);
void bind_neighbours(nb::module_& module);
void bind_kernel_pca(nb::module_& module);
void bind_functions(nb::module_& module);
void bind_files(nb::module_& module);

}  // namespace mercer::python
