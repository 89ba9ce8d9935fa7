#pragma once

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
    /// Takes names between commas, and may be repeated.
    void add_list(const std::string& names, const std::string& help, std::vector<std::string>& values);

    /// Parses, then runs the chosen command's action, or prints the help or version that was asked for.
    void run(int argc, const char* const* argv);

private:
    struct State;
    explicit Command(std::unique_ptr<State> state);
    const Command& chosen() const;
    void refuse_unknown_words() const;

    std::unique_ptr<State> state_;
};

}  // namespace mercer::cli
