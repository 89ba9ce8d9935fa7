#pragma once

#include <vector>

#include "kinds/kind.hpp"

namespace mercer::cli {

/// Scores by RMSE and R², and answers in the file's units however the target was scaled for training.
class Regressor : public Predictor {
public:
    explicit Regressor(const io::Schema& schema) : offset_(schema.target.offset), scale_(schema.target.scale) {}

    std::vector<TextColumn> predictions(const Context& context, const Table& table) const override;
    std::vector<TextColumn> deviation_columns(const Context& context, const Table& table) const override;
    void add_scores(Report& report, const Context& context, const Table& table) const override;

    /// In the file's units.
    std::vector<double> answers(const Context& context, const Table& table) const;
    std::vector<double> deviations(const Context& context, const Table& table) const;

private:
    /// In the units of training. A model without deviations returns none.
    virtual std::vector<double> model_answers(const Context& context, const Table& table) const = 0;
    virtual std::vector<double> model_deviations(const Context& /*context*/, const Table& /*table*/) const {
        return {};
    }

    double offset_;
    double scale_;
};

inline MatrixView as_column(const std::vector<double>& values) { return {values.data(), std::ssize(values), 1}; }
std::vector<double> first_column(MatrixView values);

/// Throws `FormatError` if the target is text.
void require_numeric_target(const Table& table);

void add_regression_scores(Report& report, std::span<const double> truth, std::span<const double> answers);

}  // namespace mercer::cli
