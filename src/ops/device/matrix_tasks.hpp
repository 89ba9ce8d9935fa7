#pragma once

#include <array>
#include <cmath>

#include "core/elements.hpp"
#include "math/element_rules.hpp"

// A task is an element-wise operator, written once for all devices. `Backend::run` calls task(row, col) for every
// element of task.shape(), in any order. Its views and pointers are on the device. Views may have any strides, and any
// type unless stated. An input may be the output too.

namespace mercer::tasks {

struct Shape {
    Index rows;
    Index cols = 1;
    Index cost = 1;  ///< Of one element, in plain copies. It sizes the pieces that CPU threads take.
};

struct Fill {
    MutableMatrixView to;
    double value;

    MERCER_PORTABLE Shape shape() const { return {to.rows(), to.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const { set_element(to, i, r, value); }
};

/// to += factor × from.
struct AddScaled {
    MatrixView from;
    double factor;
    MutableMatrixView to;

    MERCER_PORTABLE Shape shape() const { return {to.rows(), to.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const { set_element(to, i, r, to(i, r) + factor * from(i, r)); }
};

/// to = |from|.
struct Magnitudes {
    MatrixView from;
    MutableMatrixView to;

    MERCER_PORTABLE Shape shape() const { return {to.rows(), to.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const { set_element(to, i, r, std::abs(from(i, r))); }
};

/// to = max(from, 0), where NaN stays.
struct PositiveParts {
    MatrixView from;
    MutableMatrixView to;

    MERCER_PORTABLE Shape shape() const { return {to.rows(), to.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const { set_element(to, i, r, from(i, r) < 0 ? 0 : from(i, r)); }
};

/// to(i, :) = from(rows[i], :), or from(i, :) if `rows` is null.
struct GatherRows {
    MatrixView from;
    const Index* rows;
    MutableMatrixView to;

    MERCER_PORTABLE Shape shape() const { return {to.rows(), to.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const {
        set_element(to, i, r, from(rows == nullptr ? i : rows[i], r));
    }
};

/// to(rows[i], :) += from(i, :), where no row is listed twice.
struct ScatterAddRows {
    MatrixView from;
    const Index* rows;
    MutableMatrixView to;

    MERCER_PORTABLE Shape shape() const { return {from.rows(), from.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const {
        set_element(to, rows[i], r, to(rows[i], r) + from(i, r));
    }
};

/// out = factor × x + keep × out, in float64.
struct Combine {
    double factor;
    MatrixView x;
    double keep;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {out.rows(), out.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const {
        out.at<double>(i, r) = combined(factor, x.at<double>(i, r), keep, out.at<double>(i, r));
    }
};

/// The same with two numbers for each column, which are few enough to travel as a GPU kernel's arguments.
struct CombineColumns {
    static constexpr Index most_columns = 64;

    MatrixView x;
    MutableMatrixView out;
    std::array<double, most_columns> factors = {};
    std::array<double, most_columns> keeps = {};

    MERCER_PORTABLE Shape shape() const { return {out.rows(), out.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const {
        out.at<double>(i, r) = combined(factors[r], x.at<double>(i, r), keeps[r], out.at<double>(i, r));
    }
};

/// out = rule(a, b) + keep × out, in float64.
struct ApplyRule {
    Rule rule;
    MatrixView a;
    MatrixView b;
    double keep;
    MutableMatrixView out;

    MERCER_PORTABLE Shape shape() const { return {out.rows(), out.cols()}; }
    MERCER_PORTABLE void operator()(Index i, Index r) const {
        out.at<double>(i, r) =
            added_to(element_value(rule, a.at<double>(i, r), b.at<double>(i, r)), keep, out.at<double>(i, r));
    }
};

}  // namespace mercer::tasks
