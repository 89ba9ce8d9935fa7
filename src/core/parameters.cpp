#include "mercer/parameters.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace mercer {
namespace {

template <class T>
const T& held(const Value& value, std::string_view expected) {
    if (const T* found = std::get_if<T>(&value.variant())) return *found;
    throw InvalidArgument(fmt::format("expected {}, not {}", expected, to_string(value)));
}

}  // namespace

// NOLINTBEGIN(misc-no-recursion): values nest.

Record::Record() = default;
Record::Record(const Record& other) = default;
Record::Record(Record&& other) noexcept = default;
Record& Record::operator=(const Record& other) = default;
Record& Record::operator=(Record&& other) noexcept = default;
Record::~Record() = default;

Record::Record(std::initializer_list<Field> fields) {
    for (const Field& field : fields) set(field.name, field.value);
}

bool Record::contains(std::string_view name) const { return std::ranges::count(fields_, name, &Field::name) > 0; }

const Value& Record::operator[](std::string_view name) const {
    static const Value null;
    const auto found = std::ranges::find(fields_, name, &Field::name);
    return found == fields_.end() ? null : found->value;
}

void Record::set(std::string_view name, Value value) {
    const auto found = std::ranges::find(fields_, name, &Field::name);
    (found == fields_.end() ? fields_.emplace_back(Field{std::string(name), {}}) : *found).value = std::move(value);
}

void Record::update(const Record& other) {
    for (const auto& [name, value] : other) set(name, value);
}

void Record::erase(std::string_view name) {
    std::erase_if(fields_, [name](const Field& field) { return field.name == name; });
}

const Field* Record::begin() const { return fields_.data(); }
const Field* Record::end() const { return fields_.data() + fields_.size(); }

bool Record::operator==(const Record& other) const {
    const auto matches = [&](const Field& field) {
        return other.contains(field.name) && other[field.name] == field.value;
    };
    return fields_.size() == other.fields_.size() && std::ranges::all_of(fields_, matches);
}

Value::Value(Record record) : value_(std::move(record)) {}
Value::Value(List list) : value_(std::move(list)) {}

Value::Value(MatrixView rows) {
    List& list = value_.emplace<List>();
    for (Index i = 0; i < rows.rows(); ++i) {
        List row;
        for (Index k = 0; k < rows.cols(); ++k) row.emplace_back(rows(i, k));
        list.emplace_back(std::move(row));
    }
}

bool Value::boolean() const { return held<bool>(*this, "true or false"); }
Index Value::integer() const { return held<Index>(*this, "a whole number"); }
double Value::number() const { return is<Index>() ? static_cast<double>(integer()) : held<double>(*this, "a number"); }
const std::string& Value::text() const { return held<std::string>(*this, "text"); }
const Value::List& Value::list() const { return held<List>(*this, "a list"); }
const Record& Value::record() const { return held<Record>(*this, "a record"); }

bool Value::operator==(const Value& other) const {
    const bool mixes_numbers = is_number() && other.is_number() && value_.index() != other.value_.index();
    return mixes_numbers ? number() == other.number() : value_ == other.value_;
}

std::string to_string(const Value& value) {
    constexpr std::size_t most_items = 8;
    if (value.is_null()) return "none";
    if (value.is<bool>()) return fmt::to_string(value.boolean());
    if (value.is<Index>()) return fmt::to_string(value.integer());
    if (value.is<double>()) return fmt::to_string(value.number());
    if (value.is<std::string>()) return fmt::format("'{:.200}'", value.text());
    std::vector<std::string> items;
    if (value.is<Record>()) {
        for (const auto& [name, item] : value.record()) items.push_back(fmt::format("{}={}", name, to_string(item)));
        return fmt::to_string(fmt::join(items, ", "));
    }
    for (const Value& item : value.list()) {
        if (items.size() <= most_items) items.push_back(items.size() < most_items ? to_string(item) : "...");
    }
    return fmt::format("[{}]", fmt::join(items, ", "));
}

// NOLINTEND(misc-no-recursion)

const Parameters& Parameterized::parameters() const {
    static const Parameters none;
    return parameters_ ? *parameters_ : none;
}

void attach_parameters(Parameterized& model, Parameters parameters) {
    model.parameters_ = std::make_shared<const Parameters>(std::move(parameters));
}

}  // namespace mercer
