#pragma once

#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "command_line.hpp"
#include "mercer/table.hpp"
#include "report.hpp"

// What all classifiers share.

namespace mercer::cli {

/// A class as the data writes it.
std::string label_text(const Table& table, Label label);

void require_two_classes(const Table& table, std::span<const Label> labels);
/// Throws `FormatError` unless some row has one of the `known` classes, which ascend.
void require_known_class(const Table& table, std::span<const Label> labels, std::span<const Label> known);
void warn_of_unknown_classes(const Table& table, std::span<const Label> labels, std::span<const Label> known);
void add_accuracy(Report& report, std::span<const Label> truth, std::span<const Label> predicted);

/// --class-weight: "balanced", or a list such as "cat:2,dog:0.5".
class ClassWeights {
public:
    void add_to(Command& command);
    std::map<Label, double> resolve(const Table& table, std::span<const Label> labels) const;
    /// As Python takes it: null, "balanced", or weights by label.
    Json parameter(const Table& table) const;

private:
    void set(const std::string& text);

    bool balanced_ = false;
    std::vector<std::pair<std::string, double>> weights_;
};

}  // namespace mercer::cli
