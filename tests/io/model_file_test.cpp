#include <fmt/format.h>

#include "estimators/model_file.hpp"
#include "io/archive/archive.hpp"
#include "io/file_test.hpp"

namespace mercer::io_test {
namespace {

class ModelFile : public FileTest {
protected:
    static Context cpu() { return Context({.device = "cpu"}); }

    Table pets(DType dtype = DType::float64) const {
        return read("size,colour,pet\n1,red,ant\n2,blue,ant\n40,red,cat\n50,blue,cat\n90,red,dog\n99,red,dog\n",
                    {.normalize = Normalize::standard, .dtype = dtype});
    }
    static SvcModel trained_on(const Table& table) { return fit(cpu(), table.x, class_labels(table), {.C = 100}); }

    std::filesystem::path saved() const {
        const Table table = pets();
        save(trained_on(table), folder() / "model", table.encoding);
        return folder() / "model";
    }

    /// The message with which loading fails.
    std::string load_refusal(std::string_view bytes) const {
        try {
            load<SvcModel>(write(bytes, "changed"));
        } catch (const FormatError& error) {
            return error.what();
        }
        return "(accepted)";
    }

    std::string with_metadata(const std::string& name, const std::string& value) const {
        io::Archive archive = io::Archive::parse(content_of(saved()));
        archive.put_text(name, value);
        archive.put_text("checksum", fmt::format("crc32:{:08x}", archive.checksum("checksum")));
        archive.write(folder() / "edited");
        return content_of(folder() / "edited");
    }
};

TEST_F(ModelFile, KeepsEveryBitOfTheModel) {
    for (const DType dtype : {DType::float32, DType::float64}) {
        const Table table = pets(dtype);
        const SvcModel model = trained_on(table);
        save(model, folder() / "model");
        const SvcModel loaded = load<SvcModel>(folder() / "model").model;
        EXPECT_EQ(rows_of(decision_function(cpu(), loaded, table.x)),
                  rows_of(decision_function(cpu(), model, table.x)));
        EXPECT_EQ(std::get<Matrix>(loaded.parts().support.vectors).dtype(), dtype);
        EXPECT_EQ(loaded.parts().support.rows, model.parts().support.rows);
        EXPECT_EQ(loaded.parts().summary.objectives, model.parts().summary.objectives);
        EXPECT_EQ(loaded.parts().summary.iterations, model.parts().summary.iterations);
    }
}

TEST_F(ModelFile, HoldsARegressorOfSparseRowsAndLoadsOnlyAsOne) {
    const Table table = read("1.5 1:1\n-2 7:2 2000000000:1\n4 1:3\n", {.allow_sparse = true});
    const SparseMatrix x = table.sparse.value_or(SparseMatrix());
    ASSERT_EQ(x.cols(), 2'000'000'000);
    const SvrModel model = fit(cpu(), x, table.y, SvrOptions{.kernel = Kernel::rbf(0.5), .nu = 0.9});
    save(model, folder() / "model", table.encoding);
    EXPECT_EQ(predict(cpu(), load<SvrModel>(folder() / "model").model, x), predict(cpu(), model, x));
    EXPECT_THAT(load_refusal(content_of(folder() / "model")), HasSubstr("of kind nu-svr, not svc or nu-svc"));
}

TEST_F(ModelFile, PredictsFromARawFileInItsOwnLabels) {
    const auto [model, encoding] = load<SvcModel>(saved());
    const Table table = read("colour,size\nred,95\nblue,3\nred,?\n", {.like = encoding});
    std::vector<std::string> answers;
    for (const Label label : predict(cpu(), model, table.x)) answers.push_back(table.labels.at(label));
    EXPECT_THAT(answers, ElementsAre("dog", "ant", "cat"));
}

TEST_F(ModelFile, RefusesToSaveWithAnotherTablesEncoding) {
    EXPECT_THAT([&] { save(trained_on(pets()), folder() / "model", read("1 1:1\n").encoding); },
                ThrowsMessage<InvalidArgument>(HasSubstr("takes 3 features")));
    EXPECT_FALSE(std::filesystem::exists(folder() / "model"));
}

TEST_F(ModelFile, RefusesEveryTruncationAndEveryFlippedByte) {
    const std::string bytes = content_of(saved());
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        EXPECT_THROW(estimators::parse_model(bytes.substr(0, at), "model"), FormatError) << at;
        std::string flipped = bytes;
        flipped[at] ^= 1;
        EXPECT_THROW(estimators::parse_model(flipped, "model"), FormatError) << at;
    }
}

TEST_F(ModelFile, SaysWhyItRefuses) {
    std::string bytes = content_of(saved());
    EXPECT_THAT(load_refusal(bytes.substr(0, bytes.size() - 1)),
                HasSubstr("changed: the model file is damaged: it is cut short"));
    EXPECT_THAT(load_refusal(bytes + "x"), HasSubstr("stray bytes"));
    bytes.back() ^= 1;
    EXPECT_THAT(load_refusal(bytes), HasSubstr("checksum"));
    EXPECT_THAT(load_refusal("a,b\n1,2\n3,4\n"), HasSubstr("not a Mercer model"));
    EXPECT_THAT(load_refusal(with_metadata("format", "pt")), HasSubstr("not a Mercer model"));
    EXPECT_THAT(load_refusal(with_metadata("format_version", "3")),
                AllOf(HasSubstr("version 3"), HasSubstr("upgrade")));
    EXPECT_THAT(load_refusal(with_metadata("kind", "oracle")), AllOf(HasSubstr("'oracle'"), HasSubstr("upgrade")));
    EXPECT_THAT(load_refusal(with_metadata("encoding", "{}")), HasSubstr("damaged"));
    EXPECT_THAT(load_refusal(with_metadata("extras", std::string(100'000, '['))), HasSubstr("nested too deeply"));
    EXPECT_THAT(refusal(bytes), HasSubstr("a model file, where a table is needed"));
}

}  // namespace
}  // namespace mercer::io_test
