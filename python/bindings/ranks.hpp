#pragma once

#include <memory>

#include "bindings.hpp"
#include "mercer/context.hpp"

namespace mercer::python {

/// Over a `mercer._support.distributed.Ranks`, which must outlive it. Making it needs the GIL, and using it does not.
std::shared_ptr<const Transport> transport_over(nb::handle ranks);

/// Tells the `Ranks` that every rank has heard of the exception in flight. It needs the GIL.
void mark_failure_as_shared(nb::handle ranks);

void bind_ranks(nb::module_& module);

}  // namespace mercer::python
