#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "arrays.hpp"
#include "io/csv/csv_columns.hpp"
#include "io/files.hpp"
#include "io/text/text.hpp"
#include "mercer/table.hpp"
#include "resources.hpp"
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
        .def_rw("allow_sparse", &ReadOptions::allow_sparse)
        .def_rw("columns", &ReadOptions::columns)
        .def_rw("ignore", &ReadOptions::ignore)
        .def_rw("categorical", &ReadOptions::categorical)
        .def_rw("header", &ReadOptions::header)
        .def_rw("labels", &ReadOptions::labels)
        .def_rw("encoding", &ReadOptions::encoding)
        .def_rw("missing_marks", &ReadOptions::missing_marks)
        .def("set_separator",
             [](ReadOptions& self, const std::string& name) {
                 self.separator = io::separator_named(name);
                 return self.separator.has_value();
             })
        .def("set_decimal_comma",
             [](ReadOptions& self, bool comma) { self.decimal = comma ? DecimalMark::comma : DecimalMark::point; })
        .def("set_date_order", [](ReadOptions& self, int index) { self.date_order = static_cast<DateOrder>(index); })
        .def("set_missing", [](ReadOptions& self, const std::string& name) { self.missing = parse_missing(name); })
        .def("set_dtype", [](ReadOptions& self, const std::string& name) { self.dtype = parse_dtype(name); })
        .def("set_like", [](ReadOptions& self, nb::handle schema) { self.like.emplace(schema_from_dict(schema)); });

    nb::class_<Table>(module, "Table")
        .def_prop_ro("x", [](const Table& self) { return to_python(self.x); })
        .def("take_sparse",
             [](Table& self) {
                 std::optional<SparseMatrix> taken = std::exchange(self.sparse, std::nullopt);
                 return taken ? to_python(std::move(*taken)) : untyped(nb::none());
             })
        .def_prop_ro("features", &Table::features)
        .def_prop_ro("y", [](const Table& self) { return to_python(self.y); })
        .def_prop_ro("qid", [](const Table& self) { return to_python(self.qid); })
        .def_prop_ro("schema", [](const Table& self) { return schema_to_dict(self.encoding.impl()); })
        .def_ro("labels", &Table::labels)
        .def_ro("feature_names", &Table::feature_names)
        .def_ro("warnings", &Table::warnings);

    module.def("read_table", [](const Resources& resources, const Path& path, ReadOptions options) {
        return run(resources, [&](const Context& context) {
            options.context = context;
            return read_table(path, options);
        });
    });
    module.def("plain_schema", [](Index columns, const std::string& dtype, const std::vector<std::string>& names) {
        return schema_to_dict(io::plain_schema(columns, parse_dtype(dtype), names));
    });
    module.def("read_cells", [](nb::handle dict, const std::vector<std::vector<std::string>>& cells) {
        std::vector<std::string> warnings;
        nb::list columns;
        for (const std::vector<double>& values : io::read_cells(schema_from_dict(dict), cells, warnings))
            columns.append(to_python(values));
        return std::pair(columns, warnings);
    });
    module.def(
        "numbers_among_marks",
        [](const std::optional<std::vector<std::string>>& marks) {
            return std::vector(io::MissingMarks(marks).numbers());
        },
        nb::arg("marks").none());
    module.def("is_better_sparse", [](nb::handle dict) { return io::is_better_sparse(schema_from_dict(dict)); });
    module.def("encode_sparse", [](nb::handle dict, const BorrowedMatrix& cells) {
        const io::Schema schema = schema_from_dict(dict);
        return to_python(without_gil([&] { return io::encode_sparse(schema, cells.view()); }));
    });
    module.def("encode", [](nb::handle dict, const BorrowedMatrix& cells) {
        const io::Schema schema = schema_from_dict(dict);
        return to_python(without_gil([&] { return io::encode(schema, Matrix::copy_of(cells.view())); }));
    });
}

}  // namespace

void bind_files(nb::module_& module) {
    bind_tables(module);
    module.def("write_file", [](const Path& path, const std::vector<HostVector<std::uint8_t>>& parts) {
        std::vector<std::string_view> views;
        views.reserve(parts.size());
        for (const auto& part : parts) views.emplace_back(reinterpret_cast<const char*>(part.data()), part.size());
        without_gil([&] { io::write_file(path, views); });
    });
}

}  // namespace mercer::python
