#pragma once

#include <vector>

#include "mercer/matrix.hpp"

namespace mercer::cpu {

/// OpenBLAS, as `DenseOps` describes its calls, each of which runs on the calling thread alone.
///
/// Mercer shares the work among its own threads, which obey `ContextOptions::threads` and survive a fork; a second
/// pool would spin against them. OpenBLAS's thread count is global, so it is 1 only while one of these objects lives.
class SerialBlas {
public:
    /// OpenBLAS has buffers for at least this many threads at once.
    static constexpr int most_callers = 48;

    SerialBlas();
    ~SerialBlas();
    SerialBlas(const SerialBlas&) = delete;
    SerialBlas& operator=(const SerialBlas&) = delete;

    void multiply(double factor, MatrixView a, MatrixView b, double keep, MutableMatrixView out) const;
    void add_gram(double factor, MatrixView a, MutableMatrixView out) const;
    bool factorise(MutableMatrixView matrix) const;
    void solve_triangular(MatrixView lower, bool transpose, MutableMatrixView x) const;
    std::vector<double> diagonalise(MutableMatrixView matrix) const;

private:
    struct Library;
    Library& library_;

    static Library& loaded();
};

}  // namespace mercer::cpu
