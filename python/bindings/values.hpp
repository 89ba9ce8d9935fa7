#pragma once

#include "arrays.hpp"
#include "mercer/parameters.hpp"

// `Value` and `Record` cross as what JSON would make of them: None, bool, int, float, str, list and dict.

namespace mercer::python {

Value value_from(nb::handle object);
nb::any value_to_python(const Value& value);

}  // namespace mercer::python
