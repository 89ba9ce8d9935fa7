#include "kinds/file_units.hpp"

namespace mercer::cli {

std::vector<double> in_file_units(const io::Schema& schema, MatrixView rows, Index feature) {
    const double offset = schema.offsets.empty() ? 0 : schema.offsets[feature];
    std::vector<double> values(rows.rows());
    for (Index i = 0; i < rows.rows(); ++i) values[i] = offset + rows(i, feature) / scaling_factor(schema, feature);
    return values;
}

std::vector<double> lengths_in_file_units(const io::Schema& schema, std::vector<double> lengths) {
    if (schema.factors.empty()) return lengths;
    lengths.resize(schema.factors.size(), double{lengths.front()});
    for (std::size_t k = 0; k < lengths.size(); ++k) lengths[k] /= schema.factors[k];
    return lengths;
}

double scaling_factor(const io::Schema& schema, Index feature) {
    return schema.factors.empty() ? 1 : schema.factors[feature];
}

}  // namespace mercer::cli
