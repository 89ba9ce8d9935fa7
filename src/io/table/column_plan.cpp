#include "io/table/column_plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "io/limits.hpp"
#include "io/text/text.hpp"
#include "mercer/error.hpp"

namespace mercer::io {
namespace {

ColumnPlan choose_columns(const FileColumns& file, const ReadOptions& options) {
    const Index count = std::ssize(file.names);
    ColumnPlan plan;
    if (file.holds_target && options.has_target) {
        plan.target = options.target.empty() ? count - 1 : file.find(options.target);
        plan.schema.target.name = file.names[*plan.target];
    }
    const Index target = plan.target.value_or(count);
    plan.schema.target.position = target;
    plan.schema.named = file.named;
    plan.schema.width = plan.target ? count - 1 : count;

    std::vector<bool> taken(count);
    if (plan.target) taken[target] = true;
    const auto find_feature = [&](const std::string& name, std::string_view use) {
        const Index column = file.find(name);
        if (column != target) return column;
        throw InvalidArgument(
            fmt::format("{}: column {} is the target, so it cannot be {}; choose another with --target", file.source,
                        quote(name), use));
    };
    for (const std::string& name : options.ignore) taken[find_feature(name, "ignored")] = true;
    const auto add = [&](Index column) {
        if (taken[column]) return;
        taken[column] = true;
        plan.features.push_back(column);
        plan.schema.columns.push_back({file.names[column], column > target ? column - 1 : column});
    };
    for (const std::string& name : options.columns) add(find_feature(name, "a feature"));
    for (Index column = 0; options.columns.empty() && column < count; ++column) add(column);
    return plan;
}

void match_by_name(const FileColumns& file, const Schema& model, ColumnPlan& plan) {
    std::unordered_map<std::string_view, Index> unused;
    for (Index column = 0; column < std::ssize(file.names); ++column) unused.emplace(file.names[column], column);
    for (const InputColumn& column : model.columns) {
        const auto found = unused.find(column.name);
        if (found == unused.end()) {
            throw FormatError(fmt::format("{}: the model needs a column named {}, which the header lacks{}",
                                          file.source, quote(column.name), suggestion(column.name, file.names)));
        }
        plan.features.push_back(found->second);
        unused.erase(found);
    }
    const auto target = unused.find(model.target.name.empty() ? file.names.back() : model.target.name);
    if (!plan.target && target != unused.end()) plan.target = target->second;
}

/// The file has the training file's columns with or without the target, or only those that the model uses.
void match_by_position(const FileColumns& file, const Schema& model, const ReadOptions& options, ColumnPlan& plan) {
    const Index count = std::ssize(file.names);
    const Index used = std::ssize(model.columns);
    if (!plan.target && file.holds_target && count == model.width + 1) {
        plan.target = model.target.position;
        plan.is_target_guessed = file.holds_text;
        if (model.target.name.empty() && !options.has_target) {
            plan.warnings.push_back(fmt::format("{}: column {} is left out, to leave the {} expected", file.source,
                                                *plan.target + 1, count_of(model.width, "column")));
        }
    }
    const Index width = plan.target ? count - 1 : count;
    if (width != model.width && width != used) {
        throw FormatError(fmt::format("{}: the model was trained on {} besides the target, and this file has {}{}",
                                      file.source, count_of(model.width, "column"), count,
                                      model.named && file.holds_text ? "; add a header to match them by name" : ""));
    }
    for (Index i = 0; i < used; ++i) {
        const Index position = width == model.width ? model.columns[i].position : i;
        plan.features.push_back(position >= plan.target.value_or(count) ? position + 1 : position);
    }
    if (file.named) {
        plan.warnings.push_back(file.source + ": the model has no column names, so columns are matched by position");
    }
}

ColumnPlan match_columns(const FileColumns& file, const Schema& model, const ReadOptions& options) {
    ColumnPlan plan;
    plan.schema = model;
    plan.schema.target.labels.clear();
    for (InputColumn& column : plan.schema.columns) {
        if (!file.holds_text && !column.categories.empty()) {
            throw FormatError(fmt::format("{}: the model needs the text column {}, which only CSV and ARFF can hold",
                                          file.source, quote(column.name)));
        }
        column.categories.clear();
    }
    if (!options.target.empty()) plan.target = file.find(options.target);
    if (model.named && file.named) {
        match_by_name(file, model, plan);
    } else {
        match_by_position(file, model, options, plan);
    }
    // A classifier's labels can confirm the guess, so that column is read even if it is not wanted.
    const bool has_classes = !model.target.labels.empty() || !model.target.classes.empty();
    if (!options.has_target && !(plan.is_target_guessed && has_classes)) plan.target.reset();
    return plan;
}

}  // namespace

void require_few_columns(const std::string& source, double count) {
    if (count <= limits::columns) return;
    throw FormatError(fmt::format("{}: the table has more than the limit of {} columns; save it as sparse LIBSVM text",
                                  source, limits::columns));
}

FileColumns FileColumns::numbered(std::string source, Index count, Index first) {
    FileColumns file{.source = std::move(source), .names = {}, .holds_target = false, .holds_text = false};
    file.names.reserve(count);
    for (Index i = 0; i < count; ++i) file.names.push_back(std::to_string(first + i));
    return file;
}

Index FileColumns::find(std::string_view name_or_number) const {
    const Index count = std::ssize(names);
    if (const auto found = std::ranges::find(names, name_or_number); found != names.end()) return found - names.begin();
    const std::optional<Index> number = parse_integer(name_or_number);
    if (number && holds_target && *number >= 1 && *number <= count) return *number - 1;

    std::string hint = number ? "" : suggestion(name_or_number, names);
    if (hint.empty() && count > 0) {
        hint = fmt::format("; the columns run from {} to {}{}", quote(names.front()), quote(names.back()),
                           named ? fmt::format(", or 1 to {}", count) : ", as there is no header");
    }
    throw InvalidArgument(fmt::format("{}: there is no column {}{}", source, quote(name_or_number), hint));
}

ColumnPlan plan_columns(const FileColumns& file, const ReadOptions& options) {
    return options.like ? match_columns(file, with_listed_columns(options.like->impl()), options)
                        : choose_columns(file, options);
}

}  // namespace mercer::io
