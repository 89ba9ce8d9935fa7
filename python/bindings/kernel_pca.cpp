// What a kernel PCA has beyond `fit` and `predict`.

#include "mercer/kernel_pca.hpp"

#include "arrays.hpp"
#include "bindings.hpp"
#include "model.hpp"
#include "resources.hpp"

namespace mercer::python {

void bind_kernel_pca(nb::module_& module) {
    module.def("training_components",
               [](const BoundModel& model) { return to_python(training_components(model.as<KernelPcaModel>())); });
    module.def("inverse_transform",
               [](const Resources& resources, const BoundModel& model, const BorrowedMatrix& components) {
                   return to_python(run(resources, [&](const Context& context) {
                       return inverse_transform(context, model.as<KernelPcaModel>(), components.view());
                   }));
               });
}

}  // namespace mercer::python
