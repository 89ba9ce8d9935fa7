#include "models/regression/row_sampling.hpp"

#include <algorithm>
#include <numeric>
#include <set>

namespace mercer {

std::vector<Index> distinct_rows(const Communicator& ranks, Index rows, std::span<const double> weights, Index count,
                                 RandomBits& bits) {
    const Range local = ranks.place_of(rows - std::ranges::count(weights, 0.0));
    const Index total = ranks.total(local.count);
    // Floyd's algorithm, on places among the rows that have weight.
    std::set<Index> places;
    for (Index last = total - std::min(count, total); last < total; ++last) {
        if (!places.insert(static_cast<Index>(bits() % (last + 1))).second) places.insert(last);
    }
    std::vector<Index> chosen(places.lower_bound(local.first), places.lower_bound(local.end()));
    for (Index& place : chosen) place -= local.first;
    if (local.count == rows) return chosen;
    auto next = chosen.begin();
    for (Index row = 0, place = 0; next != chosen.end(); ++row) {
        if (weights[row] > 0 && *next == place++) *next++ = row;
    }
    return chosen;
}

RowSample stratified_sample(const Communicator& ranks, Index rows, std::span<const double> weights, Index count,
                            std::span<const Index> certain, RandomBits& bits) {
    const double local = weights.empty() ? static_cast<double>(rows) : std::reduce(weights.begin(), weights.end());
    const double stratum = ranks.sum_of(local) / static_cast<double>(count);
    RowSample sample;
    auto next_certain = certain.begin();
    double strata = 0;
    double mark = uniform(bits);
    for (Index row = 0, marks = 0; row < rows; ++row) {
        const double weight = weights.empty() ? 1 : weights[row];
        const Index marks_before = marks;
        strata += weight / stratum;
        while (mark < strata) mark = static_cast<double>(++marks) + uniform(bits);
        const bool is_certain = next_certain != certain.end() && *next_certain == row;
        if (is_certain) ++next_certain;
        if (!is_certain && marks == marks_before) continue;
        sample.rows.push_back(row);
        sample.weights.push_back(is_certain ? weight : stratum * static_cast<double>(marks - marks_before));
    }
    return sample;
}

}  // namespace mercer
