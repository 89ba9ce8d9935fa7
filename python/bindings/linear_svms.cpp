// What a linear SVM has beyond `fit` and `predict`.

#include "arrays.hpp"
#include "bindings.hpp"
#include "mercer/linear_svm.hpp"
#include "model.hpp"

namespace mercer::python {
namespace {

template <class Typed>
BoundModel with_weights(const BoundModel& model, const BorrowedMatrix& weights, const HostVector<double>& intercepts) {
    LinearSvmParts parts = model.as<Typed>().parts();
    parts.weights = Matrix::copy_of(weights.view());
    parts.intercepts.assign(intercepts.data(), intercepts.data() + intercepts.size());
    return {Estimator(Typed(std::move(parts))).impl().model};
}

}  // namespace

void bind_linear_svms(nb::module_& module) {
    module.def("with_linear_weights", [](const BoundModel& model, const BorrowedMatrix& weights,
                                         const HostVector<double>& intercepts) {
        return model.model->signature().classes.empty() ? with_weights<LinearSvrModel>(model, weights, intercepts)
                                                        : with_weights<LinearSvcModel>(model, weights, intercepts);
    });
}

}  // namespace mercer::python
