#include "mercer/ranking.hpp"

#include <nanobind/stl/string.h>

#include "arrays.hpp"
#include "models.hpp"
#include "resources.hpp"

namespace mercer::python {

void bind_ranking(nb::module_& module) {
    using Model = RankerModel;
    using Values = const HostVector<double>&;
    using Queries = const HostVector<std::int64_t>&;
    bind_model<Model>(module, "RankerModel")
        .def_prop_ro("weights", [](const Model& self) { return to_python(self.parts().weights); })
        .def_prop_ro("grade_edges", [](const Model& self) { return to_python(self.parts().grade_edges); })
        .def_prop_ro("pairs", [](const Model& self) { return self.parts().pairs; })
        .def_prop_ro("iterations", [](const Model& self) { return self.parts().iterations; })
        .def_prop_ro("gradient", [](const Model& self) { return self.parts().gradient; })
        .def_prop_ro("converged", [](const Model& self) { return self.parts().converged; })
        .def_prop_ro("device", [](const Model& self) { return self.parts().device; })
        .def("grades_of", [](const Model& self, Values y) { return to_python(self.grades_of(as_span(y))); })
        .def("predict", on_rows<Model>(predict));

    module.def("fit_ranker", [](const Resources& resources, const BorrowedMatrix& x, Values y, Queries qid,
                                double alpha, Index grades, double tol, Index max_iterations) {
        return run(resources, [&](const Context& context) {
            return fit(context, x.view(), as_span(y), {alpha, grades, tol, max_iterations}, as_span(qid));
        });
    });
    module.def(
        "wmw", [](Values y, Values scores, Queries qid) { return wmw(as_span(y), as_span(scores), as_span(qid)); },
        nb::call_guard<nb::gil_scoped_release>());
    module.def(
        "ndcg",
        [](Values y, Values scores, Queries qid, Index k) {
            return ndcg(as_span(y), as_span(scores), as_span(qid), k);
        },
        nb::call_guard<nb::gil_scoped_release>());
}

}  // namespace mercer::python
