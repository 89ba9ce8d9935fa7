#include "solvers/eigen/eigenpairs.hpp"

#include <algorithm>

namespace mercer {

Eigenpairs largest_eigenpairs(const Vectors& vectors, Matrix matrix, Index count) {
    const std::vector<double> ascending = vectors.dense().diagonalise(transposed(matrix.mutable_view()));
    std::vector<Index> order = numbers_in({matrix.rows() - count, count});
    std::ranges::reverse(order);
    Eigenpairs pairs{{ascending.rbegin(), ascending.rbegin() + count}, vectors.empty(matrix.rows(), count)};
    vectors.backend().gather(matrix, order, transposed(pairs.vectors.mutable_view()));
    return pairs;
}

}  // namespace mercer
