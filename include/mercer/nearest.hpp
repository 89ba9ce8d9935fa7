#pragma once

#include <memory>
#include <string>

#include "mercer/context.hpp"
#include "mercer/kernel_sum.hpp"
#include "mercer/matrix.hpp"
#include "mercer/nearest_options.hpp"
#include "mercer/parameters.hpp"

// Exact nearest neighbours. Distances are computed from differences in float64, whatever the type of the points, and
// are returned in float32 if every input is. Results live on the GPU if any input does.

namespace mercer {

/// For each target, its neighbours from the nearest on, ties by the lower index. Among earlier rows the first targets
/// have fewer than k, and their lists end in the index -1 at an infinite distance.
struct Neighbours {
    Matrix distances;
    std::shared_ptr<Index> indices;  ///< Rows of the sources, in the shape and the memory space of `distances`.

    /// Of a result on the host.
    Index index(Index target, Index rank) const { return indices.get()[target * distances.cols() + rank]; }
};

/// The k nearest sources to each target.
Neighbours nearest(const Context& context, MatrixView targets, MatrixView sources, Index k,
                   const NearestOptions& options = {});
/// The same for each problem of a batch, with the indices counted within it. Small problems run all at once.
Neighbours nearest(const Context& context, const Batch& batch, Index k, const NearestOptions& options = {});

/// Where `nearest` runs for these points, such as "cuda:0".
std::string nearest_device(const Context& context, MatrixView targets, MatrixView sources, Index k);

struct NearestNeighborsOptions {
    Index n_neighbors = 5;
    Distance metric = Distance::euclidean;
};

struct NearestNeighborsParts {
    Matrix rows;  ///< On the host.
    Index n_neighbors = 5;
    Distance metric = Distance::euclidean;
    std::string device;  ///< Where the fit ran, such as "cuda:0".
};

/// Sources for many searches, which are indexed on a device the first time that one runs there.
/// Immutable, cheap to copy and safe to share between threads.
class NearestNeighborsModel : public Parameterized {
public:
    /// Throws `InvalidArgument` unless there are rows, and all are finite.
    explicit NearestNeighborsModel(NearestNeighborsParts parts);
    const NearestNeighborsParts& parts() const;

    class Impl;
    const Impl& impl() const { return *impl_; }

private:
    std::shared_ptr<const Impl> impl_;
};

NearestNeighborsModel fit(const Context& context, MatrixView x, const NearestNeighborsOptions& options);

/// The k nearest training rows to each target.
Neighbours nearest(const Context& context, MatrixView targets, const NearestNeighborsModel& model, Index k,
                   Among among = Among::all);

}  // namespace mercer
