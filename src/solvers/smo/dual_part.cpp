#include "solvers/smo/dual_part.hpp"

#include <algorithm>
#include <climits>

#include "core/checks.hpp"

namespace mercer {

DualShard DualShard::of(const ShardedSource& source, const DualProblems& problems, Index problem) {
    const std::array<int, 2> segments = problems.segments(problem);
    const DualLayout given{0, segments, {source.segments[segments[0]], source.segments[segments[1]]}};
    const Index count = given.rows[0].count + given.rows[1].count;
    require(count <= INT_MAX / 2, "{} variables on one rank are beyond the limit of {}", count, INT_MAX / 2);
    std::vector<Index> places(given.distinct_rows());
    for (int v = 0; v < given.distinct_rows(); ++v) places[v] = given.row(v);
    DualLayout layout = given;
    layout.rows[0].first = 0;
    layout.rows[1].first = given.has_twins() ? 0 : given.rows[0].count;

    Matrix terms(DType::float64, 3, count);
    const std::span values(static_cast<double*>(terms.mutable_view().data()), 3 * count);
    std::ranges::fill(values, 0);
    problems.describe(problem, {values.first(count), values.subspan(count, count), values.last(count)});
    return {source.rows.subset(places), layout, terms};
}

DualPart DualPart::of(const DualShard& shard, std::span<const int> chosen) {
    DualPart part;
    std::vector<Index> places;
    for (const int v : chosen) {
        part.variables.push_back({shard.bound(v), shard.linear(v), shard.terms(2, v), shard.layout.side(v)});
        places.push_back(shard.layout.row(v));
    }
    part.rows = shard.rows.copy(places);
    return part;
}

std::vector<std::string> DualPart::exchange(const Communicator& ranks, std::string_view note) {
    Parcel local;
    put_rows(local.put_array(note).put_array(variables), rows);
    const std::vector<std::string> received = ranks.each_text(local.bytes());
    std::vector<ParcelReader> parcels(received.begin(), received.end());
    std::vector<std::string> notes;
    variables.clear();
    for (ParcelReader& parcel : parcels) {
        if (std::ssize(notes) == ranks.rank()) local_first = count();
        notes.emplace_back(parcel.take_text());
        parcel.take_onto(variables);
    }
    rows = take_rows(parcels, rows);
    return notes;
}

}  // namespace mercer
