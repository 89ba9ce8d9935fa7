#pragma once

#include "estimators/front_end.hpp"

namespace mercer::python {

/// `mercer._core.Model`: a fitted model of any kind, without its encoding. Its parts are its attributes.
struct BoundModel {
    template <class Typed>
    Typed as() const {
        return std::any_cast<Typed>(model->typed());
    }

    estimators::ModelPointer model;
};

}  // namespace mercer::python
