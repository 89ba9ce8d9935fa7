#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.hpp"
#include "io/stored_model.hpp"
#include "mercer/table.hpp"
#include "schema.hpp"

namespace mercer::python {
namespace {

using Path = std::filesystem::path;

template <class Work>
auto without_gil(const Work& work) {
    const nb::gil_scoped_release release;
    return work();
}

void bind_tables(nb::module_& module) {
    nb::class_<ReadOptions>(module, "ReadOptions")
        .def(nb::init<>())
        .def_rw("target", &ReadOptions::target)
        .def_rw("has_target", &ReadOptions::has_target)
        .def_rw("columns", &ReadOptions::columns)
        .def_rw("ignore", &ReadOptions::ignore)
        .def_rw("categorical", &ReadOptions::categorical)
        .def_rw("header", &ReadOptions::header)
        .def_rw("labels", &ReadOptions::labels)
        .def("set_missing", [](ReadOptions& self, const std::string& name) { self.missing = parse_missing(name); })
        .def("set_dtype", [](ReadOptions& self, const std::string& name) { self.dtype = parse_dtype(name); })
        .def("set_like",
             [](ReadOptions& self, const nb::dict& schema) { self.like.emplace(schema_from_dict(schema)); });

    nb::class_<Table>(module, "Table")
        .def_prop_ro("x", [](const Table& self) { return to_python(self.x); })
        .def_prop_ro("y", [](const Table& self) { return to_python(self.y); })
        .def_prop_ro("qid", [](const Table& self) { return to_python(self.qid); })
        .def_prop_ro("schema", [](const Table& self) { return schema_to_dict(self.encoding.impl()); })
        .def_ro("labels", &Table::labels)
        .def_ro("feature_names", &Table::feature_names)
        .def_ro("warnings", &Table::warnings);

    module.def("read_table", &read_table, nb::call_guard<nb::gil_scoped_release>());
    module.def("plain_schema", [](Index columns, const std::string& dtype, const std::vector<std::string>& names) {
        return schema_to_dict(io::plain_schema(columns, parse_dtype(dtype), names));
    });
    module.def("encode", [](const nb::dict& dict, const BorrowedMatrix& cells) {
        const io::Schema schema = schema_from_dict(dict);
        return to_python(without_gil([&] { return io::encode(schema, Matrix::copy_of(cells.view())); }));
    });
}

void bind_model_files(nb::module_& module) {
    module.def("save_model", [](const Path& path, const SvcModel& model, const nb::dict& schema,
                                const std::string& parameters, const std::string& extras) {
        const io::StoredModel stored{model, schema_from_dict(schema), parameters, extras};
        without_gil([&] { io::save_model(stored, path); });
    });
    module.def("load_model", [](const Path& path) {
        const io::StoredModel stored = without_gil([&] { return io::load_model(path); });
        const nb::object model = std::visit([](const auto& kind) { return nb::cast(kind); }, stored.model);
        return nb::make_tuple(model, schema_to_dict(stored.schema), stored.parameters, stored.extras);
    });
    module.def("widen", &io::widen);
}

}  // namespace

void bind_files(nb::module_& module) {
    bind_tables(module);
    bind_model_files(module);
}

}  // namespace mercer::python
