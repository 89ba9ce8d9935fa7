#include <nanobind/operators.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <new>
#include <optional>
#include <vector>

#include "arrays.hpp"
#include "kernels/kernel_families.hpp"
#include "kernels/special_profiles.hpp"
#include "kernels/tabulated_profile.hpp"
#include "mercer/kernel_sum.hpp"
#include "resources.hpp"
#include "values.hpp"

namespace mercer::python {
namespace {

std::optional<MatrixView> optional_view(const BorrowedMatrix* matrix) {
    return matrix ? std::optional(matrix->view()) : std::nullopt;
}

/// Gives `work` the context, and the points as two matrices or, if there is a number of problems, as a batch.
template <class Work>
nb::any over_points(const Resources& resources, const BorrowedMatrix& targets, const BorrowedMatrix& sources,
                    std::optional<Index> problems, const Work& work) {
    return to_python(run(resources, [&](const Context& context) {
        return problems ? work(context, Batch{*problems, targets.view(), sources.view()})
                        : work(context, targets.view(), sources.view());
    }));
}

nb::any sum(const Resources& resources, const Kernel& kernel, const BorrowedMatrix& targets,
            const BorrowedMatrix& sources, const BorrowedMatrix* weights, std::optional<Index> problems, double tol) {
    return to_python(run(resources, [&](const Context& context) {
        return problems ? kernel_sum(context, Batch{*problems, targets.view(), sources.view()}, optional_view(weights),
                                     kernel)
                        : kernel_sum(context, targets.view(), sources.view(), optional_view(weights),
                                     {.kernel = kernel, .tol = tol});
    }));
}

nb::any gradient(const Resources& resources, const Kernel& kernel, const BorrowedMatrix& targets,
                 const BorrowedMatrix& sources, const BorrowedMatrix* weights, std::optional<Index> problems) {
    return over_points(resources, targets, sources, problems, [&](const Context& context, const auto&... points) {
        return kernel_sum_gradient(context, points..., optional_view(weights), kernel);
    });
}

nb::any log_sum(const Resources& resources, const Kernel& kernel, const BorrowedMatrix& targets,
                const BorrowedMatrix& sources, const BorrowedMatrix* weights, std::optional<Index> problems,
                bool are_logarithms) {
    return over_points(resources, targets, sources, problems, [&](const Context& context, const auto&... points) {
        return weights != nullptr && are_logarithms
                   ? kernel_logsumexp(context, points..., LogWeights(weights->view()), kernel)
                   : kernel_logsumexp(context, points..., optional_view(weights), kernel);
    });
}

nb::any matrix(const Resources& resources, const Kernel& kernel, const BorrowedMatrix& a, const BorrowedMatrix* b) {
    return to_python(run(resources, [&](const Context& context) {
        return b ? kernel_matrix(context, a.view(), b->view(), kernel) : kernel_matrix(context, a.view(), kernel);
    }));
}

void make_operator(KernelOperator* self, const Resources& resources, const Kernel& kernel,
                   const BorrowedMatrix& targets, const BorrowedMatrix* sources) {
    new (self) KernelOperator(run(resources, [&](const Context& context) {
        return sources ? KernelOperator(context, targets.view(), sources->view(), kernel)
                       : KernelOperator(context, targets.view(), kernel);
    }));
}

template <auto Apply>
nb::any product(const KernelOperator& self, const Resources& resources, const BorrowedMatrix& weights) {
    return to_python(run(resources, [&](const Context& context) { return (self.*Apply)(context, weights.view()); }));
}

/// `function` takes a column of distances, and gives a `BorrowedMatrix` of as many values.
Kernel radial(const nb::callable& function, const std::vector<double>& scale) {
    const auto call = [&](std::span<const double> r, std::span<double> values) {
        const nb::object answer = function(to_python(Matrix::copy_of({r.data(), std::ssize(r), 1})));
        const MatrixView given = nb::cast<const BorrowedMatrix&>(answer).view();
        for (Index i = 0; i < std::ssize(values); ++i) values[i] = given(i, 0);
    };
    return radial_kernel(TabulatedProfile::of(call), scale);
}

/// For each term, its factor and the name and arguments of each kernel in it.
Value terms_of(const Kernel& kernel) {
    Value::List terms;
    for (const KernelTerm& term : kernel.impl().terms) {
        Value::List calls;
        for (const BasicKernel& part : term.parts) {
            Record arguments;
            for (const std::string_view name : row_of(part.family).parameters) {
                const std::vector<double> numbers = parameter_of(part, name);
                arguments.set(name, numbers.size() == 1 ? Value(numbers.front()) : numbers);
            }
            calls.emplace_back(Value::List{row_of(part.family).name, arguments});
        }
        terms.emplace_back(Value::List{term.factor, calls});
    }
    return terms;
}

void bind_kernel(nb::module_& module) {
    nb::class_<Kernel>(module, "Kernel")
        .def_static("named", &named_kernel)
        .def_static("radial", &radial)
        .def_static("parse", &Kernel::parse)
        .def("terms", [](const Kernel& self) { return value_to_python(terms_of(self)); })
        .def("pow", &Kernel::pow)
        .def(nb::self + nb::self)
        .def(nb::self * nb::self)
        .def(double() * nb::self)
        .def("__str__", &Kernel::to_string);
    module.def("matern_table", [](double nu) { return tabulated_matern(nu)->numbers(); });
    module.def("tabulated_values", [](const std::vector<double>& numbers, std::vector<double> r) {
        const TabulatedProfile profile = TabulatedProfile::from_numbers(numbers);
        for (double& value : r) value = profile(value);
        return r;
    });
}

}  // namespace

void bind_kernels(nb::module_& module) {
    bind_kernel(module);

    const auto def_sum = [&](const char* name, auto function, auto... more) {
        module.def(name, function, nb::arg("resources"), nb::arg("kernel"), nb::arg("targets"), nb::arg("sources"),
                   nb::arg("weights").none(), nb::arg("problems").none(), more...);
    };
    def_sum("kernel_sum", &sum, nb::arg("tol"));
    def_sum("kernel_sum_gradient", &gradient);
    def_sum("kernel_logsumexp", &log_sum, nb::arg("are_logarithms"));
    module.def("kernel_matrix", &matrix, nb::arg("resources"), nb::arg("kernel"), nb::arg("a"),
               nb::arg("b") = nb::none());

    nb::class_<KernelOperator>(module, "KernelOperator")
        .def("__init__", &make_operator, nb::arg("resources"), nb::arg("kernel"), nb::arg("targets"),
             nb::arg("sources") = nb::none())
        .def("apply", &product<&KernelOperator::apply>)
        .def("apply_transposed", &product<&KernelOperator::apply_transposed>);
}

}  // namespace mercer::python
