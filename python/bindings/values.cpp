#include "values.hpp"

#include <nanobind/stl/string.h>

namespace mercer::python {

// NOLINTBEGIN(misc-no-recursion): values nest.

Value value_from(nb::handle object) {
    if (object.is_none()) return {};
    if (nb::isinstance<nb::bool_>(object)) return nb::cast<bool>(object);
    if (nb::isinstance<nb::int_>(object)) return nb::cast<Index>(object);
    if (nb::isinstance<nb::float_>(object)) return nb::cast<double>(object);
    if (nb::isinstance<nb::str>(object)) return nb::cast<std::string>(object);
    if (nb::isinstance<nb::dict>(object)) {
        Record record;
        for (const auto [name, item] : nb::borrow<nb::dict>(object))
            record.set(nb::cast<std::string>(name), value_from(item));
        return record;
    }
    Value::List list;
    for (const nb::handle item : object) list.push_back(value_from(item));
    return list;
}

nb::any value_to_python(const Value& value) {
    const auto convert = []<class T>(const T& held) -> nb::object {
        if constexpr (std::is_same_v<T, std::monostate>) {
            return nb::none();
        } else if constexpr (std::is_same_v<T, Record>) {
            nb::dict dict;
            for (const auto& [name, item] : held) dict[nb::cast(name)] = value_to_python(item);
            return dict;
        } else if constexpr (std::is_same_v<T, Value::List>) {
            nb::list list;
            for (const Value& item : held) list.append(value_to_python(item));
            return list;
        } else {
            return nb::cast(held);
        }
    };
    return untyped(std::visit(convert, value.variant()));
}

// NOLINTEND(misc-no-recursion)

}  // namespace mercer::python
