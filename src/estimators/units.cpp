// From the scaled features that a model sees back to the units of the raw rows.

#include "core/checks.hpp"
#include "estimators/model.hpp"
#include "io/table/schema.hpp"

namespace mercer {

std::vector<double> scaling_factors(const Encoding& encoding) {
    const io::Schema& schema = encoding.impl();
    return schema.factors.empty() ? std::vector(io::feature_count(schema), 1.0) : schema.factors;
}

Matrix unscaled(const Encoding& encoding, MatrixView features) {
    const std::vector<double> factors = scaling_factors(encoding);
    const std::vector<double>& offsets = encoding.impl().offsets;
    require(features.space().is_host() && features.cols() <= std::ssize(factors),
            "the rows must be on the host, with at most {} features", factors.size());
    Matrix raw(DType::float64, features.rows(), features.cols());
    for (Index i = 0; i < raw.rows(); ++i) {
        for (Index k = 0; k < raw.cols(); ++k)
            raw.mutable_view().at<double>(i, k) = (offsets.empty() ? 0 : offsets[k]) + features(i, k) / factors[k];
    }
    return raw;
}

std::vector<double> estimators::unscaled_lengths(const Encoding& encoding, std::vector<double> lengths) {
    const std::vector<double>& factors = encoding.impl().factors;
    if (factors.empty()) return lengths;
    lengths.resize(factors.size(), double{lengths.front()});
    for (std::size_t k = 0; k < lengths.size(); ++k) lengths[k] /= factors[k];
    return lengths;
}

std::vector<double> estimators::values_in(MatrixView matrix, Index column) {
    std::vector<double> values(matrix.rows());
    for (Index i = 0; i < matrix.rows(); ++i) values[i] = matrix(i, column);
    return values;
}

}  // namespace mercer
