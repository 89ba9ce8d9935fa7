#pragma once

#include <span>
#include <string>
#include <vector>

#include "kinds/kind.hpp"

namespace mercer::cli {

/// Answers in the file's labels, and scores by accuracy, sensitivity, specificity and a confusion matrix.
class Classifier : public Predictor {
public:
    /// `classes` ascend.
    Classifier(std::vector<Label> classes, const io::Schema& schema)
        : classes_(std::move(classes)), labels_(schema.target.labels) {}

    std::vector<TextColumn> predictions(const Context& context, const Table& table) const override;
    std::vector<TextColumn> probability_columns(const Context& context, const Table& table) const override;
    void add_scores(Report& report, const Context& context, const Table& table) const override;

protected:
    /// The classes as the data writes them, for `describe`.
    Json class_names() const;

private:
    virtual std::vector<Label> answers(const Context& context, const Table& table) const = 0;
    /// A column for each class, on the host. A model without probabilities returns none.
    virtual Matrix probabilities(const Context& /*context*/, const Table& /*table*/) const { return {}; }

    void add_confusion_matrix(Report& report, std::span<const Label> truth, std::span<const Label> predicted) const;

    std::vector<Label> classes_;
    std::vector<std::string> labels_;
};

}  // namespace mercer::cli
