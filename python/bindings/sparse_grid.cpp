#include <nanobind/stl/string.h>

#include "arrays.hpp"
#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/host_copy.hpp"
#include "models.hpp"
#include "models/sparse_grid/grid.hpp"
#include "models/sparse_grid/model.hpp"
#include "ops/basis_matrix.hpp"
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
        .def("fit_regressor", fit_grid<SparseGridRegressorOptions, double>)
        .def("fit_classifier", fit_grid<SparseGridClassifierOptions, Label>);
}

/// B for rows in the unit cube, in a chosen form. Tests and benchmarks reach the operators through it.
class UnitBasisMatrix {
public:
    UnitBasisMatrix(const Resources& resources, BorrowedMatrix x, const std::string& basis,
                    const HostVector<std::int32_t>& levels, const HostVector<std::int32_t>& indices, BasisForm form,
                    int streams)
        : x_(std::move(x)),
          devices_(run(resources,
                       [&](const Context& context) { return context.impl().backends_for({0, x_.view().space()}); })),
          basis_(checked_grid(basis, as_span(levels), as_span(indices)), {}, form),
          matrix_(devices_, {x_.view()}, std::vector(x_.view().cols(), FeatureRange{0, 1}),
                  {.dtype = x_.view().dtype(), .streams = streams}) {}

    nb::object evaluate(const BorrowedMatrix& v) const {
        Matrix values(x_.view().dtype(), x_.view().rows(), v.view().cols());
        matrix_.evaluate(basis_, with_rows(v, points()), values.mutable_view(), ignore);
        return to_python(values);
    }

    nb::object accumulate(const BorrowedMatrix& values) const {
        const MatrixView all = with_rows(values, x_.view().rows());
        const auto copy = [&](Range rows, MutableMatrixView to) {
            copy_on_host(all.row_range(rows.first, rows.count), {}, to, 1);
        };
        Matrix sums = first().scratch_matrix(DType::float64, points(), all.cols());
        matrix_.accumulate(basis_, copy, 1, sums.mutable_view(), ignore);
        return on_host(sums);
    }

    /// B Bᵀ v, computed `times` times, as a solver would.
    nb::object multiply(const BorrowedMatrix& v, int times) const {
        const Matrix given = first().resident(with_rows(v, points()), DType::float64);
        Matrix sums = first().scratch_matrix(DType::float64, points(), given.cols());
        for (int time = 0; time < std::max(times, 1); ++time)
            matrix_.multiply(basis_, given, 1, sums.mutable_view(), ignore);
        return on_host(sums);
    }

private:
    static void ignore(double /*share*/) {}
    static MatrixView with_rows(const BorrowedMatrix& matrix, Index rows) {
        require(matrix.view().rows() == rows && !matrix.view().empty(), "the operand needs {} rows", rows);
        return matrix.view();
    }

    SparseGrid checked_grid(const std::string& basis, std::span<const std::int32_t> levels,
                            std::span<const std::int32_t> indices) const {
        SparseGrid grid{parse_grid_basis(basis),
                        x_.view().cols(),
                        {levels.begin(), levels.end()},
                        {indices.begin(), indices.end()}};
        check_grid(grid);
        return grid;
    }
    const Backend& first() const { return *devices_.front(); }
    Index points() const { return basis_.plan().points(); }
    nb::object on_host(MatrixView sums) const {
        Matrix copy(DType::float64, sums.rows(), sums.cols());
        first().copy(sums, copy.mutable_view());
        return to_python(copy);
    }

    BorrowedMatrix x_;
    BasisMatrix::Devices devices_;
    Basis basis_;
    BasisMatrix matrix_;
};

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

    nb::enum_<BasisForm>(module, "BasisForm")
        .value("fastest", BasisForm::fastest)
        .value("by_subspace", BasisForm::by_subspace)
        .value("every_point", BasisForm::every_point)
        .value("every_point_untiled", BasisForm::every_point_untiled)
        .value("every_point_general", BasisForm::every_point_general);
    nb::class_<UnitBasisMatrix>(module, "UnitBasisMatrix")
        .def(nb::init<const Resources&, BorrowedMatrix, const std::string&, const HostVector<std::int32_t>&,
                      const HostVector<std::int32_t>&, BasisForm, int>())
        .def("evaluate", &UnitBasisMatrix::evaluate)
        .def("accumulate", &UnitBasisMatrix::accumulate)
        .def("multiply", &UnitBasisMatrix::multiply);
}

}  // namespace mercer::python
