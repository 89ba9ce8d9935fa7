#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "command_line.hpp"
#include "csv_output.hpp"
#include "estimators/codecs/stored_model.hpp"
#include "mercer/context.hpp"
#include "mercer/table.hpp"
#include "report.hpp"

// What the commands need from a kind of model. Each family is one file in this folder, and a line or two in kinds.cpp.

namespace mercer::cli {

enum class Target : std::uint8_t {
    classes,
    numbers,
    /// The trainer sees them with mean 0 and deviation 1, unless the user declines. `Regressor` undoes that.
    standardized_numbers,
    /// Every column is a feature, unless --target names one.
    none,
};

struct Training {
    Table table;
    std::vector<double> sample_weight;  ///< Empty unless --sample-weight gives them.
    std::uint64_t seed = 0;
    ReadOptions like = {};  ///< Reads another file as the table was read.
};

struct Fitted {
    io::AnyModel model;
    Json parameters = Json::object();  ///< What the user asked for, under the Python estimator's names.
    /// Adds to the summary what the run found and the model does not keep.
    std::function<void(Report&)> describe = [](Report& /*report*/) {};
};

/// A kind's side of `mercer train`. Its functions own the variables that its options set.
struct Trainer {
    Target target = Target::classes;
    Normalize normalize = Normalize::none;  ///< The default of --normalize.
    bool takes_weights = false;             ///< Whether there is --sample-weight.
    bool takes_sparse = false;              ///< Whether a wide LIBSVM file may stay sparse.
    /// Whether, with the options given, features of very different ranges deserve a hint at --normalize.
    std::function<bool()> minds_scales = [] { return true; };
    /// Throws `UsageError` for options that do not go together. Runs before any file is read.
    std::function<void()> check_options = [] {};
    /// The name of a file that `fit` reads by itself, or an empty one.
    std::function<std::string()> own_input = [] { return std::string(); };
    std::function<Fitted(const Context&, const Training&)> fit;
    /// Whether `fit` takes each rank's own rows, under mpirun. If not, the program refuses to run on several ranks.
    bool shards = false;
    bool checkpoints = false;  ///< Whether there is --checkpoint, which `fit` finds in its context.
    /// If set, there is --plot, which writes the SVG text that this returns. The table is in the file's own units.
    std::function<std::string(const Context&, const io::StoredModel&, const Table&)> plot = {};
};

/// A fitted model. Most derive from `Classifier` or `Regressor`.
class Predictor {
public:
    virtual ~Predictor() = default;

    /// For the summary of `train` and for `inspect`. It includes "device", where the fit ran.
    virtual void describe(Report& report) const = 0;
    virtual void warn_of_poor_fit(const Context& /*context*/, const Table& /*training*/) const {}
    /// Where predicting this table runs.
    virtual std::string device(const Context& context, const Table& table) const = 0;

    /// The first is "prediction".
    virtual std::vector<TextColumn> predictions(const Context& context, const Table& table) const = 0;
    /// For --proba and --std. Unless overridden, they refuse.
    virtual std::vector<TextColumn> probability_columns(const Context& context, const Table& table) const;
    virtual std::vector<TextColumn> deviation_columns(const Context& context, const Table& table) const;

    virtual void add_scores(Report& report, const Context& context, const Table& table) const = 0;
    /// Whether `add_scores` needs the table to have a target.
    virtual bool needs_target() const { return true; }
    virtual bool takes_sparse() const { return false; }
};

struct Kind {
    std::string name;  ///< As `mercer train` takes it, and as the model's codec gives it.
    std::string summary;
    /// Adds the kind's own options to `command`.
    Trainer (*make_trainer)(Command& command);
    std::unique_ptr<Predictor> (*make_predictor)(const io::StoredModel& stored);
};

/// For `Kind::make_predictor`, where `Typed` is constructed from a `Model` and its schema.
template <class Typed, class Model>
std::unique_ptr<Predictor> make_predictor(const io::StoredModel& stored) {
    return std::make_unique<Typed>(std::any_cast<const Model&>(stored.model), stored.schema);
}

const std::vector<Kind>& all_kinds();
std::unique_ptr<Predictor> predictor_for(const io::StoredModel& stored);

}  // namespace mercer::cli
