#pragma once

#include "io/archive/archive.hpp"
#include "io/table/schema.hpp"

namespace mercer::io {

void write_schema(const Schema& schema, Archive& archive);
Schema read_schema(const Archive& archive);

}  // namespace mercer::io
