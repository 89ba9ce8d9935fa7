#include "estimators/datasets.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "core/checks.hpp"
#include "core/communicator.hpp"
#include "core/context_impl.hpp"
#include "core/host_copy.hpp"
#include "core/sparse.hpp"
#include "estimators/trainer.hpp"
#include "io/table/learn_schema.hpp"
#include "io/text/text.hpp"

namespace mercer::estimators {
namespace {

/// For rows that came from no table. Classes that have names are numbered from 0 in a model file.
Encoding plain_encoding(const Dataset& data) {
    io::Schema schema = io::plain_schema(data.x.cols(), data.x.values().dtype());
    const auto& names = data.label_names;
    if (!names.empty() && names.begin()->first == 0 && names.rbegin()->first + 1 == std::ssize(names)) {
        for (const auto& [label, name] : names) schema.target.labels.push_back(name);
    }
    return Encoding(std::move(schema));
}

}  // namespace

std::vector<double> one_target(const Dataset& data) {
    require(data.y.cols() == 1, "this kind of model takes one column as y, not {}", data.y.cols());
    return values_in(data.y);
}

void OwnedDataset::adopt(RowBundle new_rows) {
    rows = std::move(new_rows);
    data.x = std::visit([](const auto& matrix) { return Samples(matrix); }, rows);
}

OwnedDataset prepare(const Context& context, const KindInfo& kind, const Dataset& data) {
    require(kind.takes_sample_weight || data.sample_weight.empty(), "{} takes no sample weights", kind.name);
    require(kind.is_svm || data.x.precomputed() == nullptr, "{} takes no precomputed kernel", kind.name);
    require(data.y.space().is_host(), "y must be in host memory");
    OwnedDataset prepared(data);
    if (data.x.sparse() != nullptr && !kind.keeps_rows_sparse) prepared.adopt(to_dense(*data.x.sparse()));
    Table target{{}, {}, {}, {}, {}, data.encoding ? *data.encoding : plain_encoding(data), {}, "y", {}};
    if (target.encoding.target_offset() != 0 || target.encoding.target_scale() != 1) {  // It is another model's.
        io::Schema schema = target.encoding.impl();
        schema.target.offset = 0;
        schema.target.scale = 1;
        target.encoding = Encoding(std::move(schema));
    }
    if (data.standardize_y) {
        require(kind.task == Task::regression && data.y.cols() == 1, "standardize_y is for a regressor of one target");
        target.y = values_in(data.y);
        io::standardize_target(target, *context.impl().communicator);
        prepared.data.y = column_of(target.y);
    }
    prepared.data.encoding = target.encoding;
    return prepared;
}

OwnedDataset pool(const Context& context, const Dataset& data, bool with_rows) {
    const Communicator& ranks = *context.impl().communicator;
    OwnedDataset all(data);
    if (ranks.is_alone()) return all;
    all.data.labels = ranks.gather(data.labels);
    if (data.y.cols() > 0) all.data.y = std::get<Matrix>(all_rows(ranks, data.y));
    all.data.sample_weight = all_weights(ranks, data.sample_weight, data.x.rows());
    all.data.qid = ranks.gather(data.qid);
    if (!with_rows) return all;
    all.adopt(all_rows(ranks, copy_rows(context, data.x, numbers_in({0, data.x.rows()}))));
    return all;
}

RowBundle copy_rows(const Context& context, const Samples& x, std::span<const Index> rows) {
    const MatrixView values = x.values();
    if (x.sparse() != nullptr) return gather_rows(*x.sparse(), rows, values.dtype());
    if (!values.space().is_host())
        return mercer::copy_rows(*context.impl().backend_for({0, values.space()}), values, rows, values.dtype());
    return rows_at(values, rows, context.impl().options.threads);
}

Dataset targets_at(const Dataset& data, std::span<const Index> rows) {
    Dataset chosen{.x = data.x,
                   .labels = values_at(data.labels, rows),
                   .sample_weight = values_at(data.sample_weight, rows),
                   .qid = values_at(data.qid, rows),
                   .standardize_y = data.standardize_y,
                   .encoding = data.encoding,
                   .label_names = data.label_names};
    if (data.y.cols() > 0) chosen.y = rows_at(data.y, rows);
    return chosen;
}

std::string name_of(const Dataset& data, Label label) {
    const auto found = data.label_names.find(label);
    return found == data.label_names.end() ? std::to_string(label) : found->second;
}

std::optional<Label> find_class(const Dataset& data, std::span<const Label> classes, std::string_view typed) {
    auto found = std::ranges::find(classes, typed, [&](Label label) { return name_of(data, label); });
    if (const std::optional<double> number = io::parse_number(typed); number && found == classes.end())
        found = std::ranges::find(classes, number, [&](Label label) { return io::parse_number(name_of(data, label)); });
    return found == classes.end() ? std::nullopt : std::optional(*found);
}

std::string known_classes(const Dataset& data, std::span<const Label> classes, std::string_view typed) {
    std::vector<std::string> names;
    for (const Label label : classes) names.push_back(name_of(data, label));
    return "the labels are " + some_labels(data, classes) + io::suggestion(typed, names);
}

std::string some_labels(const Dataset& data, std::span<const Label> labels) {
    constexpr std::size_t most = 10;
    const std::set<Label> distinct(labels.begin(), labels.end());
    std::vector<std::string> texts;
    for (const Label label : distinct) {
        if (texts.size() < most) texts.push_back(io::quote(name_of(data, label)));
    }
    if (distinct.size() > most) texts.push_back(fmt::format("and {} more", distinct.size() - most));
    return fmt::to_string(fmt::join(texts, ", "));
}

}  // namespace mercer::estimators

namespace mercer {

Dataset dataset_of(const Table& table, Task task) {
    Dataset data{
        .x = table.sparse ? Samples(*table.sparse) : Samples(table.x), .qid = table.qid, .encoding = table.encoding};
    const auto is_sign = [](double y) { return y == 1 || y == -1; };
    if (task == Task::classification) {
        data.labels = class_labels(table);
        for (Label label = 0; const std::string& name : table.labels) data.label_names[label++] = name;
    } else if (task == Task::outlier_detection && table.labels.empty() && std::ranges::all_of(table.y, is_sign)) {
        data.labels.assign(table.y.begin(), table.y.end());
    } else if (needs_target(task)) {
        if (table.y.empty() && table.rows() > 0) throw FormatError(table.source + ": the file has no target column");
        if (!table.labels.empty()) {
            throw FormatError(fmt::format(
                "{}: the target, column {}, holds text such as {}, and regression needs numbers; choose another with "
                "--target",
                table.source, io::quote(table.encoding.impl().target.name), io::quote(table.labels.front())));
        }
        data.y = estimators::column_of(table.y);
    }
    return data;
}

}  // namespace mercer
