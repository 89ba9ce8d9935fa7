#pragma once

#include <concepts>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "mercer/error.hpp"
#include "mercer/matrix.hpp"

namespace mercer {

class Value;
struct Field;

/// Named values, in the order in which they were first set.
class Record {
public:
    Record();
    Record(std::initializer_list<Field> fields);
    // These wait for `Field` to be complete.
    Record(const Record& other);
    Record(Record&& other) noexcept;
    Record& operator=(const Record& other);
    Record& operator=(Record&& other) noexcept;
    ~Record();

    bool contains(std::string_view name) const;
    /// Null if it is absent.
    const Value& operator[](std::string_view name) const;
    void set(std::string_view name, Value value);
    void update(const Record& other);
    void erase(std::string_view name);

    const Field* begin() const;
    const Field* end() const;
    /// Whatever the order.
    bool operator==(const Record& other) const;

private:
    std::vector<Field> fields_;
};

/// What JSON can hold: null, a boolean, a number, text, a list or a record. A kernel is held as its expression.
class Value {
public:
    using List = std::vector<Value>;
    using Variant = std::variant<std::monostate, bool, Index, double, std::string, List, Record>;

    Value() = default;
    Value(std::same_as<bool> auto flag) : value_(flag) {}
    template <std::integral Integer>
        requires(!std::same_as<Integer, bool>)
    Value(Integer integer) : value_(static_cast<Index>(integer)) {}
    Value(double number) : value_(number) {}
    Value(const char* text) : value_(std::string(text)) {}
    Value(std::string_view text) : value_(std::string(text)) {}
    Value(std::string text) : value_(std::move(text)) {}
    Value(Record record);
    Value(List list);
    /// A list of the rows of a host matrix, each a list of numbers.
    Value(MatrixView rows);
    template <class T>
    Value(const std::vector<T>& items) : Value(List(items.begin(), items.end())) {}
    template <class T>
    Value(const std::optional<T>& value) : Value(value ? Value(*value) : Value()) {}
    template <class Expression>
        requires requires(const Expression& kernel) { kernel.to_string(); }
    Value(const Expression& kernel) : Value(kernel.to_string()) {}

    bool is_null() const { return is<std::monostate>(); }
    bool is_number() const { return is<double>() || is<Index>(); }
    template <class T>
    bool is() const {
        return std::holds_alternative<T>(value_);
    }

    // Each throws `InvalidArgument` for a value of another type. An integer is a number too.
    bool boolean() const;
    Index integer() const;
    double number() const;
    const std::string& text() const;
    const List& list() const;
    const Record& record() const;

    const Variant& variant() const { return value_; }
    bool operator==(const Value& other) const;

private:
    Variant value_;
};

struct Field {
    std::string name;
    Value value;
};

/// For a message: text in quotes, and only the start of a long list.
std::string to_string(const Value& value);

/// A model's settings, under the names of its Python estimator: `{{"C", 10}, {"kernel", "poly"}}`.
using Parameters = Record;

/// A parameter that is unknown, out of range, or at odds with another. Messages name parameters in backticks.
class ParameterError : public InvalidArgument {
public:
    using InvalidArgument::InvalidArgument;
};

/// The base of every fitted model.
class Parameterized {
public:
    /// Those of the fit, which a model file keeps. Empty for a model that was put together from its parts.
    const Parameters& parameters() const;

private:
    friend void attach_parameters(Parameterized& model, Parameters parameters);

    std::shared_ptr<const Parameters> parameters_;
};

}  // namespace mercer
