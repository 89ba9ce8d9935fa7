#include "ops/sparse_grid/basis_matrix.hpp"

#include <nanobind/stl/string.h>

#include "arrays.hpp"
#include "bindings.hpp"
#include "core/checks.hpp"
#include "core/context_impl.hpp"
#include "core/host_copy.hpp"
#include "models/sparse_grid/grid.hpp"
#include "resources.hpp"

namespace mercer::python {
namespace {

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
    Backends devices_;
    Basis basis_;
    BasisMatrix matrix_;
};

}  // namespace

void bind_basis_matrix(nb::module_& module) {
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
