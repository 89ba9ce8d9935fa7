#pragma once

#include <nanobind/nanobind.h>

namespace mercer::python {

namespace nb = nanobind;

void bind_arrays(nb::module_& module);
void bind_resources(nb::module_& module);
void bind_kernels(nb::module_& module);
void bind_density(nb::module_& module);
void bind_regression(nb::module_& module);
void bind_ranking(nb::module_& module);
void bind_mean_shift(nb::module_& module);
void bind_sparse_grid(nb::module_& module);
void bind_nets(nb::module_& module);
void bind_svm(nb::module_& module);
void bind_files(nb::module_& module);

}  // namespace mercer::python
