#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "arrays.hpp"
#include "models.hpp"
#include "models/sparse_grid/grid.hpp"
#include "models/sparse_grid/model.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

using Options = SparseGridOptions;

template <class Model>
nb::class_<Model> bind_grid_model(nb::module_& module, const char* name) {
    return bind_model<Model>(module, name)
        .def_prop_ro("basis", [](const Model& self) { return name_of(self.parts().grid.basis); })
        .def_prop_ro("levels",
                     [](const Model& self) { return read_only_view(self.parts().grid.levels, nb::find(self)); })
        .def_prop_ro("indices",
                     [](const Model& self) { return read_only_view(self.parts().grid.indices, nb::find(self)); })
        .def_prop_ro("coefficients",
                     [](const Model& self) { return read_only_view(self.parts().coefficients, nb::find(self)); })
        .def_prop_ro("intercept", [](const Model& self) { return self.parts().intercept; })
        .def_prop_ro("low", [](const Model& self) { return to_python(self.parts().low); })
        .def_prop_ro("high", [](const Model& self) { return to_python(self.parts().high); })
        .def_prop_ro("iterations", [](const Model& self) { return self.parts().iterations; })
        .def_prop_ro("residual", [](const Model& self) { return self.parts().residual; })
        .def_prop_ro("converged", [](const Model& self) { return self.parts().converged; })
        .def_prop_ro("hats_missed_every_row", [](const Model& self) { return hats_missed_every_row(self); })
        .def_prop_ro("validation_errors", [](const Model& self) { return to_python(self.parts().validation_errors); })
        .def_prop_ro("device", [](const Model& self) { return self.parts().device; });
}

template <class ModelOptions, class Target>
auto fit_grid(const Options& options, const Resources& resources, const BorrowedMatrix& x, const HostVector<Target>& y,
              const HostVector<double>& weights) {
    return run(resources, [&](const Context& context) {
        return fit(context, x.view(), as_span(y), ModelOptions{options}, as_span(weights));
    });
}

void bind_options(nb::module_& module) {
    nb::class_<Options>(module, "SparseGridOptions")
        .def(nb::init())
        .def("set_basis", [](Options& self, const std::string& name) { self.basis = parse_grid_basis(name); })
        .def("set_penalty", [](Options& self, const std::string& name) { self.penalty = parse_grid_penalty(name); })
        .def_rw("level", &Options::level)
        .def_rw("alpha", &Options::alpha)
        .def_rw("refinements", &Options::refinements)
        .def_rw("refine_points", &Options::refine_points)
        .def_rw("coarsen_threshold", &Options::coarsen_threshold)
        .def_rw("early_stopping", &Options::early_stopping)
        .def_rw("validation_fraction", &Options::validation_fraction)
        .def_rw("n_iter_no_change", &Options::n_iter_no_change)
        .def_rw("seed", &Options::seed)
        .def_rw("tol", &Options::tol)
        .def_rw("max_iter", &Options::max_iter)
        .def_rw("center_y", &Options::center_y)
        .def("fit_regressor", fit_grid<SparseGridRegressorOptions, double>)
        .def("fit_classifier", fit_grid<SparseGridClassifierOptions, Label>);
}

}  // namespace

void bind_sparse_grid(nb::module_& module) {
    using Regressor = SparseGridRegressorModel;
    using Classifier = SparseGridClassifierModel;
    bind_grid_model<Regressor>(module, "SparseGridRegressorModel").def("predict", on_rows<Regressor>(predict));
    bind_grid_model<Classifier>(module, "SparseGridClassifierModel")
        .def_prop_ro("classes", [](const Classifier& self) { return to_python(self.parts().classes); })
        .def("with_classes", with_classes<Classifier>)
        .def("predict", on_rows<Classifier>(predict))
        .def("decision_function", on_rows<Classifier>(decision_function));
    bind_options(module);
}

}  // namespace mercer::python
