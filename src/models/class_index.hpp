#pragma once

#include <map>
#include <span>
#include <vector>

#include "core/numeric.hpp"
#include "mercer/svm.hpp"

namespace mercer {

/// The rows grouped by class, in their given order within each class.
struct ClassIndex {
    std::vector<Label> classes;   ///< Ascending.
    std::vector<Range> segments;  ///< Each class's part of `rows`.
    std::vector<Index> rows;

    /// Each of `also` is a class even if it has no row.
    explicit ClassIndex(std::span<const Label> labels, std::span<const Label> also = {}) {
        std::map<Label, std::vector<Index>> members;
        for (const Label label : also) members.try_emplace(label);
        for (Index row = 0; row < std::ssize(labels); ++row) members[labels[row]].push_back(row);
        for (const auto& [label, local_rows] : members) {
            classes.push_back(label);
            segments.push_back({std::ssize(rows), std::ssize(local_rows)});
            rows.insert(rows.end(), local_rows.begin(), local_rows.end());
        }
    }

    int count() const { return static_cast<int>(classes.size()); }
};

}  // namespace mercer
