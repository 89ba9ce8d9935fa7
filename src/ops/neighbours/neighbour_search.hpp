#pragma once

#include <map>
#include <mutex>
#include <string>

#include "mercer/nearest_options.hpp"
#include "ops/neighbours/source_index.hpp"

namespace mercer {

/// What is asked for some targets, and where the answers go: on the host or on the device, and contiguous.
struct NeighbourQuery {
    MatrixView targets;
    Index first_target = 0;  ///< Its row among all the targets.
    Among among = Among::all;
    MutableMatrixView distances;
    Index* indices = nullptr;

    NeighbourQuery part(Range rows) const {
        return {targets.row_range(rows.first, rows.count), first_target + rows.first, among,
                distances.row_range(rows.first, rows.count), indices + rows.first * distances.cols()};
    }
};

/// Sources bound to a distance, for any targets, of any size and wherever the arrays live.
///
/// Both sides pass through a device in chunks that fit the memory budget. If all the sources fit, their index stays
/// there from one call to the next. Threads may share a search.
class NeighbourSearch {
public:
    /// `sources` must outlive the search.
    NeighbourSearch(MatrixView sources, Distance metric) : sources_(sources), metric_(metric) {}

    void find(const Backend& backend, const NeighbourQuery& query, const ProgressCallback& progress) const;

private:
    struct Indexed {
        PointFrame frame;
        std::shared_ptr<const SourceIndex> index;
    };

    Indexed index_of(const Backend& backend, Range rows, const PointFrame* frame,
                     const ProgressCallback& progress) const;
    Indexed kept_index(const Backend& backend, const ProgressCallback& progress) const;

    MatrixView sources_;
    Distance metric_;
    mutable std::mutex mutex_;
    mutable std::map<std::string, Indexed> kept_;  ///< By device.
};

/// Answers a query whose targets, like `sources`, are the rows of one problem after another.
void find_in_batch(const Backend& backend, Index problems, MatrixView sources, Distance metric,
                   const NeighbourQuery& query, const ProgressCallback& progress);

/// The cost of a search, in multiply-adds.
double search_operations(Index targets, Index sources, Index features, Index k);

}  // namespace mercer
