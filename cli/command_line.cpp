#include "command_line.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "console.hpp"
#include "io/text/text.hpp"
#include "ranks.hpp"

namespace mercer::cli {

namespace {

CLI::Validator within(Numbers range) {
    const auto check = [range](const std::string& text) -> std::string {
        const double value = io::parse_number(text).value_or(-1);
        const std::array are_inside = {value > 0, value >= 0, value > 0 && value < 1};
        const std::array expected = {"a number above 0", "a number of at least 0", "a fraction above 0 and below 1"};
        const auto place = static_cast<std::size_t>(range);
        return are_inside.at(place) && std::isfinite(value)
                   ? ""
                   : fmt::format("{} is not {}", io::quote(text), expected.at(place));
    };
    return {check, ""};
}

}  // namespace

struct Command::State {
    std::shared_ptr<CLI::App> app;
    std::string path;  ///< Such as "mercer train svc".
    std::string group = "Options";
    std::function<void()> action = {};
    std::vector<std::unique_ptr<Command>> commands = {};
};

Command::Command(std::unique_ptr<State> state) : state_(std::move(state)) {}

Command::Command(const std::string& name, const std::string& summary, const std::string& version)
    : Command(std::make_unique<State>(State{std::make_shared<CLI::App>(summary, name), name})) {
    state_->app->set_version_flag("--version", name + " " + version);
    state_->app->get_formatter()->column_width(34);
    state_->app->get_formatter()->label("REQUIRED", "");
}

Command::~Command() = default;

Command& Command::add_command(const std::string& name, const std::string& summary) {
    state_->app->require_subcommand(0, 1);
    std::shared_ptr<CLI::App> app(state_->app, state_->app->add_subcommand(name, summary));
    auto state = std::make_unique<State>(State{std::move(app), state_->path + " " + name});
    return *state_->commands.emplace_back(new Command(std::move(state)));
}

void Command::set_action(std::function<void()> action) {
    set_sharded_action([action = std::move(action)] {
        if (is_first_rank()) action();
    });
}

void Command::set_sharded_action(std::function<void()> action) { state_->action = std::move(action); }

void Command::begin_group(const std::string& heading) { state_->group = heading; }

void Command::add_argument(const std::string& name, const std::string& help, std::string& value) {
    state_->app->add_option(name, value, help)->required()->type_name("");
}

void Command::add_optional_argument(const std::string& name, const std::string& help, std::string& value) {
    state_->app->add_option(name, value, help)->type_name("");
}

void Command::add_flag(const std::string& names, const std::string& help, bool& value) {
    state_->app->add_flag(names, value, help)->group(state_->group);
}

void Command::add_flag(const std::string& names, const std::string& help, std::string& value) {
    state_->app->add_flag(names, value, help)->group(state_->group);
}

bool Command::has_option(const std::string& name) const { return state_->app->get_option_no_throw(name) != nullptr; }

void Command::add_option(const std::string& names, const std::string& placeholder, const std::string& help, Setter set,
                         bool may_be_empty) {
    const auto set_or_blame = [name = names.substr(names.rfind("--")), set = std::move(set),
                               may_be_empty](const std::string& text) {
        try {
            if (text.empty() && !may_be_empty) throw UsageError("the value is empty");
            set(text);
        } catch (const UsageError& error) {
            throw UsageError(fmt::format("{}: {}", name, error.what()));
        }
    };
    state_->app->add_option_function<std::string>(names, set_or_blame, help)
        ->type_name(placeholder)
        ->group(state_->group);
}

void Command::add_text(const std::string& names, const std::string& placeholder, const std::string& help,
                       std::string& value) {
    add_option(names, placeholder, help, [&value](const std::string& text) { value = text; });
}

void Command::add_yes_or_no(const std::string& names, const std::string& help, std::function<void(bool)> set) {
    add_choice(names, {"yes", "no"}, help, [set = std::move(set)](std::size_t place) { set(place == 0); });
}

void Command::add_integer(const std::string& names, const std::string& help, std::int64_t least, std::int64_t most,
                          std::function<void(std::int64_t)> set) {
    // CLI11 would read 010 as octal.
    const auto in_decimal = [](const std::string& text) {
        return io::parse_integer(text) ? std::to_string(io::parse_integer(text).value_or(0)) : text;
    };
    state_->app->add_option_function<std::int64_t>(names, std::move(set), help)
        ->transform(in_decimal)
        ->check(CLI::Range(least, most))
        ->option_text("N")
        ->group(state_->group);
}

void Command::add_number(const std::string& names, const std::string& help, Numbers range,
                         std::function<void(double)> set) {
    state_->app->add_option_function<double>(names, std::move(set), help)
        ->check(within(range))
        ->option_text(range == Numbers::fraction ? "FRACTION" : "NUMBER")
        ->group(state_->group);
}

void Command::add_numbers(const std::string& names, const std::string& help, std::vector<double>& values) {
    state_->app->add_option(names, values, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->check(within(Numbers::positive))
        ->option_text("NUMBER,...")
        ->group(state_->group);
}

void Command::add_size(const std::string& names, const std::string& help, std::int64_t& bytes) {
    std::map<std::string, double> units = {{"b", 1}};
    for (int power = 1; const std::string prefix : {"k", "m", "g", "t"}) {
        for (const char* suffix : {"", "b", "ib"}) units[prefix + suffix] = std::ldexp(1, 10 * power);
        ++power;
    }
    state_->app
        ->add_option_function<double>(
            names, [&bytes](double size) { bytes = static_cast<std::int64_t>(size); }, help)
        ->transform(CLI::AsNumberWithUnit(units))
        ->check(CLI::Range(1.0, 0x1p62))
        ->option_text("SIZE")
        ->group(state_->group);
}

void Command::add_choice(const std::string& names, const std::vector<std::string>& choices, const std::string& help,
                         std::function<void(std::size_t)> set) {
    add_option(names, fmt::to_string(fmt::join(choices, "|")), help,
               [choices, set = std::move(set)](const std::string& text) {
                   const auto found = std::ranges::find(choices, text);
                   if (found == choices.end())
                       throw UsageError(fmt::format("{} is not one of {}{}", io::quote(text), fmt::join(choices, ", "),
                                                    io::suggestion(text, choices)));
                   set(found - choices.begin());
               });
}

void Command::add_list(const std::string& names, const std::string& help, std::vector<std::string>& values) {
    state_->app->add_option(names, values, help)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->option_text("COLUMN,...")
        ->group(state_->group);
}

const Command& Command::chosen() const {
    for (const auto& command : state_->commands) {
        if (command->state_->app->parsed()) return command->chosen();
    }
    return *this;
}

void Command::refuse_unknown_words() const {
    std::vector<std::string> unknown = state_->app->remaining();
    std::erase(unknown, "--");
    std::vector<std::string> known;
    for (const auto& command : state_->commands) {
        if (unknown.empty() && command->state_->app->parsed()) command->refuse_unknown_words();
        known.push_back(command->state_->app->get_name());
    }
    if (unknown.empty()) return;

    std::string word = unknown.front();
    std::string_view what = known.empty() ? "room for the argument" : "command";
    if (word.size() > 1 && word.starts_with('-')) {
        what = "option";
        word = word.substr(0, word.find('='));
        known.clear();
        for (const CLI::Option* option : state_->app->get_options()) {
            for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
        }
    }
    const std::string hint = io::suggestion(word, known);
    throw UsageError(fmt::format("'{}' has no {} {}{}", state_->path, what, io::quote(word),
                                 hint.empty() ? fmt::format("; see '{} --help'", state_->path) : hint));
}

void Command::run(int argc, const char* const* argv) {
    try {
        state_->app->parse(argc, argv);
    } catch (const CLI::CallForVersion& version) {
        return print(std::string(version.what()) + "\n");
    } catch (const CLI::CallForHelp&) {
        const std::string& path = chosen().state_->path;
        const std::size_t last_word = path.rfind(' ');
        return print(chosen().state_->app->help(last_word == std::string::npos ? "" : path.substr(0, last_word)));
    } catch (const CLI::ParseError& error) {
        refuse_unknown_words();  // A mistyped word causes other complaints, so it comes first.
        throw UsageError(fmt::format("{}; see '{} --help'", error.what(), chosen().state_->path));
    }
    const State& state = *chosen().state_;
    if (state.action) return state.action();

    std::vector<std::string> names;
    names.reserve(state.commands.size());
    for (const auto& command : state.commands) names.push_back(command->state_->app->get_name());
    throw UsageError(fmt::format("'{0}' needs one of: {1}; see '{0} --help'", state.path, fmt::join(names, ", ")));
}

}  // namespace mercer::cli
