#pragma once

#include "bindings.hpp"
#include "io/table/schema.hpp"

// In Python a schema is a dict of plain values (`Schema` in _schema.py), so it pickles with its model.

namespace mercer::python {

nb::any schema_to_dict(const io::Schema& schema);
io::Schema schema_from_dict(nb::handle dict);

/// The names that Python gives these two enums.
DType parse_dtype(const std::string& name);
Missing parse_missing(const std::string& name);

}  // namespace mercer::python
