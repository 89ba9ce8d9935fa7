#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "models.hpp"
#include "resources.hpp"
#include "svm.hpp"

namespace mercer::python {
namespace {

/// An array is a read-only view that keeps `model` alive.
template <class Part>
nb::object export_part(const Part& part, nb::handle model) {
    if constexpr (requires { read_only_view(part, model); }) {
        return read_only_view(part, model);
    } else {
        return nb::cast(part);
    }
}

nb::object export_part(const std::optional<Kernel>& kernel, nb::handle /*model*/) {
    return nb::cast(kernel ? kernel->to_string() : "precomputed");
}

nb::object export_part(const std::variant<Matrix, SparseMatrix>& vectors, nb::handle model) {
    return std::visit([model](const auto& matrix) { return read_only_view(matrix, model); }, vectors);
}

/// The property that following `path` from the model's parts gives.
template <class Model, class... Members>
void def_part(nb::class_<Model>& model, const char* name, Members... path) {
    model.def_prop_ro(name, [path...](nb::pointer_and_handle<Model> self) {
        return export_part((self.p->parts().*....*path), self.h);
    });
}

template <class Model, class Answer>
void def_answer(nb::class_<Model>& model, const char* name,
                Answer (*answer)(const Context&, const Model&, const Samples&)) {
    model.def(name, [answer](const Model& self, const Resources& resources, const BorrowedSamples& x) {
        return to_python(run(resources, [&](const Context& context) { return answer(context, self, x.get()); }));
    });
}

template <class Parts>
nb::class_<SvmModel<Parts>> bind_shared_parts(nb::module_& module, const char* name) {
    auto model = bind_model<SvmModel<Parts>>(module, name);
    def_part(model, "kernel", &Parts::support, &Support::kernel);
    def_part(model, "support_vectors", &Parts::support, &Support::vectors);
    def_part(model, "support_rows", &Parts::support, &Support::rows);
    def_part(model, "coefficients", &Parts::coefficients);
    def_part(model, "objectives", &Parts::summary, &FitSummary::objectives);
    def_part(model, "iterations", &Parts::summary, &FitSummary::iterations);
    def_part(model, "violation", &Parts::summary, &FitSummary::violation);
    def_part(model, "converged", &Parts::summary, &FitSummary::converged);
    def_part(model, "device", &Parts::summary, &FitSummary::device);
    using Answers = decltype(predict(std::declval<Context>(), std::declval<SvmModel<Parts>>(), MatrixView()));
    def_answer<SvmModel<Parts>, Answers>(model, "predict", &predict);
    return model;
}

}  // namespace

void bind_svm_models(nb::module_& module) {
    auto svc = bind_shared_parts<SvcParts>(module, "SvcModel");
    def_part(svc, "classes", &SvcParts::classes);
    def_part(svc, "support_counts", &SvcParts::support_counts);
    def_part(svc, "intercepts", &SvcParts::intercepts);
    def_part(svc, "sigmoid_slopes", &SvcParts::sigmoid_slopes);
    def_part(svc, "sigmoid_offsets", &SvcParts::sigmoid_offsets);
    def_answer<SvcModel, Matrix>(svc, "decision_function", &decision_function);
    def_answer<SvcModel, Matrix>(svc, "predict_proba", &predict_proba);
    svc.def("with_classes", with_classes<SvcModel>);

    auto svr = bind_shared_parts<SvrParts>(module, "SvrModel");
    def_part(svr, "intercept", &SvrParts::intercept);

    auto one_class = bind_shared_parts<OneClassParts>(module, "OneClassModel");
    def_part(one_class, "intercept", &OneClassParts::intercept);
    def_answer<OneClassModel, std::vector<double>>(one_class, "decision_function", &decision_function);
}

}  // namespace mercer::python
