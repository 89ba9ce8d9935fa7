#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace mercer::cli {

/// A command line that cannot be obeyed as typed. The program exits with status 2.
class UsageError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

enum class Numbers : std::uint8_t { positive, not_negative, fraction };

/// The program or one of its commands. This thin layer keeps CLI11, which is slow to compile, in one file.
///
/// A variable given to an option must live until the action has run, so let the action own it.
class Command {
public:
    using Setter = std::function<void(const std::string&)>;

    /// The program itself.
    Command(const std::string& name, const std::string& summary, const std::string& version);
    Command(const Command&) = delete;
    Command& operator=(const Command&) = delete;
    ~Command();

    Command& add_command(const std::string& name, const std::string& summary);
    /// Under mpirun, rank 0 alone runs it.
    void set_action(std::function<void()> action);
    /// Every rank runs it.
    void set_sharded_action(std::function<void()> action);

    /// The heading in --help for the options that follow.
    void begin_group(const std::string& heading);
    void add_argument(const std::string& name, const std::string& help, std::string& value);
    void add_optional_argument(const std::string& name, const std::string& help, std::string& value);
    void add_flag(const std::string& names, const std::string& help, bool& value);
    /// "true" if it is present, or the text after its equals sign.
    void add_flag(const std::string& names, const std::string& help, std::string& value);
    bool has_option(const std::string& name) const;
    /// `set` may throw `UsageError`, whose message then follows the option's name.
    void add_option(const std::string& names, const std::string& placeholder, const std::string& help, Setter set,
                    bool may_be_empty = false);
    /// Text that is not empty.
    void add_text(const std::string& names, const std::string& placeholder, const std::string& help,
                  std::string& value);
    void add_yes_or_no(const std::string& names, const std::string& help, std::function<void(bool)> set);
    void add_integer(const std::string& names, const std::string& help, std::int64_t least, std::int64_t most,
                     std::function<void(std::int64_t)> set);
    void add_number(const std::string& names, const std::string& help, Numbers range, std::function<void(double)> set);
    /// Positive ones, between commas.
    void add_numbers(const std::string& names, const std::string& help, std::vector<double>& values);
    /// Such as 512M or 4G, in powers of 1024.
    void add_size(const std::string& names, const std::string& help, std::int64_t& bytes);

    /// `choices` name the values of `Enum` in order. `variable` is one, or an optional one.
    template <class Enum, class Variable>
    void add_choice(const std::string& names, const std::vector<std::string>& choices, const std::string& help,
                    Variable& variable) {
        add_choice(names, choices, help, [&variable](std::size_t place) { variable = static_cast<Enum>(place); });
    }

    /// Takes names between commas, and may be repeated.
    void add_list(const std::string& names, const std::string& help, std::vector<std::string>& values);

    /// Parses, then runs the chosen command's action, or prints the help or version that was asked for.
    void run(int argc, const char* const* argv);

private:
    struct State;
    explicit Command(std::unique_ptr<State> state);
    const Command& chosen() const;
    void add_choice(const std::string& names, const std::vector<std::string>& choices, const std::string& help,
                    std::function<void(std::size_t)> set);
    void refuse_unknown_words() const;

    std::unique_ptr<State> state_;
};

}  // namespace mercer::cli
