#include "models/mean_shift/mean_shift.hpp"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "arrays.hpp"
#include "mercer/segmentation.hpp"
#include "models.hpp"
#include "resources.hpp"

namespace mercer::python {

void bind_mean_shift(nb::module_& module) {
    using Model = MeanShiftModel;
    bind_model<Model>(module, "MeanShiftModel")
        .def_prop_ro("kernel", [](const Model& self) { return name_of(self.parts().kernel); })
        .def_prop_ro("bandwidth", [](const Model& self) { return self.parts().bandwidth; })
        .def_prop_ro("centres", [](const Model& self) { return to_python(Matrix::copy_of(self.parts().centres)); })
        .def_prop_ro("labels", [](const Model& self) { return to_python(self.parts().labels); })
        .def_prop_ro("iterations", [](const Model& self) { return self.parts().iterations; })
        .def_prop_ro("unconverged", [](const Model& self) { return self.parts().unconverged; })
        .def_prop_ro("device", [](const Model& self) { return self.parts().device; })
        .def("predict", on_rows<Model>(predict));

    module.def(
        "fit_mean_shift",
        [](const Resources& resources, const BorrowedMatrix& x, std::optional<double> bandwidth,
           const std::string& kernel, const BorrowedMatrix* seeds, bool bin_seeding, Index min_bin_freq,
           bool cluster_all, Index max_iter) {
            const MeanShiftOptions options{.bandwidth = bandwidth,
                                           .kernel = parse_mean_shift_kernel(kernel),
                                           .seeds = seeds != nullptr ? std::optional(seeds->view()) : std::nullopt,
                                           .bin_seeding = bin_seeding,
                                           .min_bin_freq = min_bin_freq,
                                           .cluster_all = cluster_all,
                                           .max_iter = max_iter};
            return run(resources, [&](const Context& context) { return fit(context, x.view(), options); });
        },
        nb::arg("resources"), nb::arg("x"), nb::arg("bandwidth").none(), nb::arg("kernel"), nb::arg("seeds").none(),
        nb::arg("bin_seeding"), nb::arg("min_bin_freq"), nb::arg("cluster_all"), nb::arg("max_iter"));

    module.def("segment_image", [](const Resources& resources, const BorrowedMatrix& pixels, Index width,
                                   double spatial, double color, Index min_region, double white) {
        Segmentation result = run(resources, [&](const Context& context) {
            return segment_image(context, pixels.view(), width, {spatial, color, min_region, white});
        });
        return nb::make_tuple(to_python(std::move(result.labels)), to_python(result.filtered));
    });
}

}  // namespace mercer::python
