#include "io/file_test.hpp"

namespace mercer::io_test {
namespace {

using LibsvmReader = FileTest;

TEST_F(LibsvmReader, ReadsSignsCommentsTabsAndAnyLineEnd) {
    const Table table = read("\xEF\xBB\xBF# made by hand\n+1 1:+.5\t3:-2e1 # note\r\n\n-1 2:4 \r2.0 1:1e-999\n");
    EXPECT_EQ(rows_of(table.x), (Rows{{0.5, 0, -20}, {0, 4, 0}, {0, 0, 0}}));
    EXPECT_THAT(class_labels(table), ElementsAre(1, -1, 2));
    EXPECT_THAT(table.lines, ElementsAre(2, 4, 5));
    EXPECT_EQ(table.x.dtype(), DType::float64);
}

TEST_F(LibsvmReader, ReadsTheLastRowWithoutAFinalNewline) {
    EXPECT_EQ(rows_of(read("1 1:1\n2 1:25").x), (Rows{{1}, {25}}));
}

TEST_F(LibsvmReader, ReadsARowWithOnlyALabelAsZeros) {
    const Table table = read("1\n2 2:3\n3\n");
    EXPECT_EQ(rows_of(table.x), (Rows{{0, 0}, {0, 3}, {0, 0}}));
    EXPECT_EQ(rows_of(read("1\n2\n", {.like = table.encoding}).x), (Rows{{0, 0}, {0, 0}}));
}

TEST_F(LibsvmReader, ReadsLinesOfAnyLength) {
    for (const std::string end : {"\n", "\r\n", "\r"}) {
        std::string text;
        for (int blanks = 1; blanks <= 2100; ++blanks) text.append("1").append(blanks, ' ').append("1:5").append(end);
        const Table table = read(text);
        EXPECT_EQ(rows_of(table.x), Rows(2100, {5}));
        EXPECT_EQ(table.lines.back(), 2100);
    }
}

TEST_F(LibsvmReader, ReadsQueryIds) {
    EXPECT_THAT(read("2 qid:7 1:1\n0 qid:9007199254740993 1:2\n").qid, ElementsAre(7, 9007199254740993));
    EXPECT_THAT(refusal("2 qid:7 1:1\n0 1:2\n"), HasSubstr("data:2: only some rows have a qid"));
    EXPECT_THAT(refusal("2 1:1\n0 qid:7 1:2\n"), HasSubstr("data:2: only some rows have a qid"));
}

TEST_F(LibsvmReader, NamesTheLineAndCauseOfAFault) {
    const std::vector<std::pair<std::string, std::string>> faults = {
        {"1 1:nan", "index 1: 'nan' is not a finite number"},
        {"1 1:-inf", "index 1: '-inf' is not a finite number"},
        {"1 1:1e999", "index 1: '1e999' is not a finite number"},
        {"nan 1:1", "the label 'nan' is not a finite number"},
        {"cat 1:1", "the label 'cat' is not a number"},
        {"1 4294967297:1", "index '4294967297' is not a whole number from 0 to 2147483647"},
        {"1 99999999999999999999:1", "index '99999999999999999999' is not"},
        {"1 -1:1", "index '-1' is not"},
        {"1 2:1 1:1", "index 1 follows 2"},
        {"1 2:1 2:1", "index 2 follows 2"},
        {"1 1:1 7", "'7' is not of the form index:value"},
        {"1 1:", "index 1: '' is not a number"},
        {"1 1:0,5", "index 1: '0,5' is not a plain number"},
        {"1:1 2:1", "the row has no label"},
        {"1,2 1:1", "a row takes one label"},
    };
    for (const auto& [row, cause] : faults) {
        EXPECT_THAT(refusal("1 1:1\n" + row), HasSubstr("data:2: " + cause));
        EXPECT_THAT(refusal(row), HasSubstr("data:1: " + cause));
    }
}

TEST_F(LibsvmReader, RefusesAValueBeyondFloat32OnlyInFloat32) {
    EXPECT_EQ(read("1 1:1e39").x(0, 0), 1e39);
    EXPECT_THAT(refusal("1 1:1e39", {.dtype = DType::float32}), HasSubstr("too large for float32"));
}

TEST_F(LibsvmReader, RefusesFractionsAsClasses) {
    const Table table = read("1 1:1\n\n1.2 1:2\n1.7 1:3\n");
    EXPECT_THAT(table.y, ElementsAre(1, 1.2, 1.7));
    EXPECT_THAT([&] { class_labels(table); }, ThrowsMessage<FormatError>(HasSubstr("data:3: 1.2 is not a class")));
}

TEST_F(LibsvmReader, RefusesADenseFormBeyondMemoryWithItsSize) {
    std::string text = "1 2000000000:1\n";
    for (int row = 1; row < 10'000; ++row) text += "1 1:1\n";
    EXPECT_THAT(refusal<OutOfMemory>(text), AllOf(HasSubstr("data:1: with index 2000000000"), HasSubstr("161.0 TB")));
}

TEST_F(LibsvmReader, PadsANarrowerTestFile) {
    const Table test = read("1 1:5\n", {.like = read("1 3:1\n").encoding});
    EXPECT_EQ(rows_of(test.x), (Rows{{5, 0, 0}}));
    EXPECT_THAT(test.warnings, IsEmpty());
}

TEST_F(LibsvmReader, KeepsAWiderTestFileWhole) {
    const Table training = read("1 1:2\n2 1:6\n", {.normalize = Normalize::range});
    const Table test = read("1 1:3\n2 3:7\n", {.like = training.encoding});
    EXPECT_EQ(rows_of(test.x), (Rows{{0.25, 0, 0}, {-0.5, 0, 7}}));
    EXPECT_THAT(test.feature_names, ElementsAre("1", "2", "3"));
    EXPECT_THAT(test.warnings, ElementsAre(HasSubstr("data:2: this file has 3 features")));
}

TEST_F(LibsvmReader, CountsFromWhereTheTrainingFileDid) {
    const Table from_zero = read("1 0:4 1:5\n");
    EXPECT_EQ(rows_of(from_zero.x), (Rows{{4, 5}}));
    EXPECT_EQ(rows_of(read("1 1:9\n", {.like = from_zero.encoding}).x), (Rows{{0, 9}}));
    EXPECT_THAT(refusal("1 1:1\n1 0:9\n", {.like = read("1 1:1\n").encoding}), HasSubstr("data:2: index 0"));
}

TEST_F(LibsvmReader, ChoosesFeaturesByIndex) {
    const Table training = read("1 1:10 2:20 3:30\n2 2:1\n", {.ignore = {"2"}, .max_rows = 1});
    EXPECT_EQ(rows_of(training.x), (Rows{{10, 30}}));
    EXPECT_EQ(rows_of(read("1 2:2 3:3 4:4\n", {.like = training.encoding}).x), (Rows{{0, 3}}));
    EXPECT_THAT(refusal<InvalidArgument>("1 1:1\n", {.target = "1"}),
                HasSubstr("--target does not apply to LIBSVM files"));
}

}  // namespace
}  // namespace mercer::io_test
