#pragma once

#include <memory>
#include <optional>
#include <span>

#include "core/random.hpp"
#include "ops/device/vectors.hpp"
#include "ops/pairs/kernel_product.hpp"

namespace mercer {

/// A = K + diag(noise), never stored. Every rank has all the points and whole vectors, and computes its share of the
/// rows of each product. In one process, threads may share it.
class KernelSystem {
public:
    /// `points` are finite, and `noise` has one value for all of them or one for each.
    KernelSystem(std::shared_ptr<const Backend> backend, std::shared_ptr<const Communicator> ranks,
                 const Kernel& kernel, MatrixView points, std::span<const double> noise);

    const Vectors& vectors() const { return vectors_; }
    const Communicator& ranks() const { return *ranks_; }
    Range local_rows() const { return ranks_->share_of(size()); }
    const Kernel& kernel() const { return kernel_; }
    Index size() const { return points_.rows(); }
    /// Float64, on the device.
    MatrixView points() const { return points_; }
    MatrixView local_points() const { return points().row_range(local_rows().first, local_rows().count); }
    MatrixView noise() const { return repeated(noise_, size(), 1); }
    double least_noise() const { return least_noise_; }

    /// out = A in, with kernel values of this precision. Given `far_error`, it skips the tiles that together add less
    /// than that to an entry, or less than rounding does.
    void apply(DType dtype, MatrixView in, MutableMatrixView out, const ProgressCallback& progress,
               std::optional<double> far_error = {}) const;
    /// The fraction of such a product's work that is left, if `in` has entries of about 1.
    double near_fraction(DType dtype, double far_error, const ProgressCallback& progress) const;
    bool far_tiles_pay(DType dtype, double far_error, Index columns, const ProgressCallback& progress) const;
    /// Whether float32 products err by far less than the noise, as measured on a few rows.
    bool suits_float32(const ProgressCallback& progress) const;

    /// out(j, i) = k(targets_j, points_i).
    void kernel_rows(MatrixView targets, MutableMatrixView out, const ProgressCallback& progress) const;
    /// The same for `local_points` alone.
    void local_kernel_rows(MatrixView targets, MutableMatrixView out, const ProgressCallback& progress) const;
    /// The whole of A.
    Matrix stored(const ProgressCallback& progress) const;

    /// The mean of K's diagonal.
    double amplitude() const;
    /// The points in a random order, in which the landmarks come last.
    Matrix shuffled() const;
    /// The system of some random points on this rank alone, with no more noise than it takes to outweigh rounding. More
    /// landmarks begin with the fewer.
    std::shared_ptr<const KernelSystem> landmarks(Index count) const;
    /// A row f for each of some points, such that f_a·f_b is Nyström's approximation to k(a, b) on that many landmarks.
    /// It has no column if rounding defeats that.
    Matrix nystrom_features(MatrixView rows, Index rank, const ProgressCallback& progress) const;

private:
    Backends devices_;
    std::shared_ptr<const Communicator> ranks_;
    Vectors vectors_;
    Kernel kernel_;
    Matrix points_;
    Matrix noise_;
    double least_noise_;
    PairOperator rows_;
    PairOperator rows_of_share_;
    KernelProduct product_;
};

/// k(x, x) at each of some float64 rows on the device.
Matrix kernel_diagonal(const Vectors& vectors, const Kernel& kernel, MatrixView points);
/// The mean of that.
double mean_variance(const Vectors& vectors, const Kernel& kernel, MatrixView points);

/// Entries of ±1 on the device, the same for every device.
Matrix random_signs(const Vectors& vectors, Index rows, Index cols, std::uint64_t seed);
/// Standard normal entries, drawn column by column.
Matrix random_normals(const Vectors& vectors, Index rows, Index cols, RandomBits& bits);

}  // namespace mercer
