#pragma once

#include <functional>

#include "mercer/kernel.hpp"
#include "mercer/matrix.hpp"

// Kernels written straight from their definitions, in float64, sharing no arithmetic with the library.

namespace mercer::test {

struct PairValue {
    double value = 0;
    double size = 0;  ///< What errors are measured against: |value|, or for a dot-product kernel its value at |x| |y|.
};

/// A kernel as the library takes it, beside its definition.
struct ReferenceKernel {
    Kernel kernel;
    std::function<PairValue(MatrixView a, Index i, MatrixView b, Index j)> evaluate;
};

ReferenceKernel gaussian(const PerFeature& scale);
ReferenceKernel matern(const PerFeature& scale, double nu);
ReferenceKernel rational_quadratic(const PerFeature& scale, double alpha);
ReferenceKernel radial(const std::function<double(double)>& function, const PerFeature& scale);
ReferenceKernel laplacian(const PerFeature& scale);
ReferenceKernel chi2(double gamma);
ReferenceKernel periodic(const PerFeature& scale, const PerFeature& period);
ReferenceKernel epanechnikov(const PerFeature& scale);
ReferenceKernel tophat(const PerFeature& scale);
ReferenceKernel absdiff(double scale);
ReferenceKernel sentropic(double scale, bool root);
ReferenceKernel linear();
ReferenceKernel polynomial(int degree, double gamma, double coef0);
ReferenceKernel sigmoid(double gamma, double coef0);

ReferenceKernel operator+(const ReferenceKernel& a, const ReferenceKernel& b);
ReferenceKernel operator*(const ReferenceKernel& a, const ReferenceKernel& b);
ReferenceKernel operator*(double factor, const ReferenceKernel& kernel);

struct SumError {
    double promised = 0;   ///< ‖error‖ / ‖Σ_i |w_i| size_ij‖, in the worst column.
    double of_result = 0;  ///< ‖error‖ / ‖result‖, over all columns.
};

SumError sum_error(const ReferenceKernel& kernel, MatrixView targets, MatrixView sources, MatrixView weights,
                   MatrixView sums);

/// The largest error of an entry, over the largest size of one.
double matrix_error(const ReferenceKernel& kernel, MatrixView a, MatrixView b, MatrixView values);

inline double promise(DType dtype) { return dtype == DType::float32 ? 1e-5 : 1e-12; }

}  // namespace mercer::test
