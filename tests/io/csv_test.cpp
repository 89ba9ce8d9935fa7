#include "io/file_test.hpp"

namespace mercer::io_test {
namespace {

using CsvReader = FileTest;

TEST_F(CsvReader, ReadsEverySpellingOfOneTableAlike) {
    for (const std::string_view text : {
             "a,b,y\n1.5,-2,cat\n3,40,dog\n",
             "a,b,y\n1.5,-2,cat\n3,40,dog",
             "\xEF\xBB\xBF\"a\",\"b\",\"y\"\r\n\"1.5\",\"-2\",\"cat\"\r\n\"3\",\"40\",\"dog\"\r\n",
             "a,b,y\r1.5,-2,cat\r3,40,dog\r",
             "a;b;y\n1.5;-2;cat\n3;40;dog\n",
             "a\tb\ty\n1.5\t-2\tcat\n3\t40\tdog\n",
             "sep=;\r\na;b;y\r\n1.5;-2;cat\r\n3;40;dog\r\n",
             "a|b|y\n1.5|-2|cat\n3|40|dog\n",
             "  a    b  y\n1.5   -2\tcat \n  3   40  dog\n",
             "a, b, y\n1.5, -2, \"cat\" \n+3, 4E1, 'dog'\n",
             "\n\na,b,y\n\n1.5,-2,cat\n,,\n  \n3,40,dog\n\n",
             "# one, two, three\n#made today\na,b,y\n1.5,-2,cat\n#half way\n3,40,dog\n",
             "a,b,y,\n1.5,-2,cat,\n3,40,dog,\n",
             "a,b,y\n1.5,-2,cat,\n3,40,dog,\n",
             ",a,b,y\n0,1.5,-2,cat\n1,3,40,dog\n",
         }) {
        SCOPED_TRACE(text);
        const Table table = read(text);
        EXPECT_EQ(rows_of(table.x), (Rows{{1.5, -2}, {3, 40}}));
        EXPECT_THAT(table.feature_names, ElementsAre("a", "b"));
        EXPECT_THAT(table.labels, ElementsAre("cat", "dog"));
        EXPECT_THAT(table.y, ElementsAre(0, 1));
    }
}

TEST_F(CsvReader, KeepsSeparatorsQuotesAndLineEndsWithinQuotes) {
    const Table table = read("x,y\n1,\"a,b\"\n2,\"say \"\"é\"\"\"\n3,\"two\r\nlines\n\"\n4,5\" disk\n");
    EXPECT_THAT(table.labels, ElementsAre("5\" disk", "a,b", "say \"é\"", "two\r\nlines\n"));
    EXPECT_THAT(table.lines, ElementsAre(2, 3, 4, 7));
}

TEST_F(CsvReader, TellsAHeaderFromData) {
    EXPECT_EQ(read("1,2,cat\n3,4,dog\n").x.rows(), 2);
    EXPECT_EQ(read("?,2,cat\n3,4,dog\n").x.rows(), 2);
    EXPECT_EQ(read("red,yes\nblue,no\nred,no\n").x.rows(), 3);
    EXPECT_EQ(read("colour,likes\nblue,no\nred,no\n").x.rows(), 2);
    EXPECT_EQ(read("#ff0000,1,a\n#00ff00,2,b\n").x.rows(), 2);
    EXPECT_THAT(read("2019,2020,sold\n5,7,1\n").feature_names, ElementsAre("2019", "2020"));
    EXPECT_THAT(read("#,x,x,y\n1,2,3,4\n").feature_names, ElementsAre("#", "x", "x.1"));
}

TEST_F(CsvReader, AsksWhereTheFirstRowCouldBeEither) {
    for (const std::string_view text : {"0,1,2\n5,7,1\n", "5,oops,1\n5,7,1\n"}) {
        EXPECT_THAT(refusal(text), AllOf(HasSubstr("data:1:"), HasSubstr("--header")));
        EXPECT_EQ(read(text, {.header = true}).x.rows(), 1);
    }
    EXPECT_EQ(read("0,1,2\n5,7,1\n", {.header = false}).x.rows(), 2);
}

TEST_F(CsvReader, NamesTheLineAndCauseOfAFault) {
    const std::vector<std::pair<std::string, std::string>> faults = {
        {"1,oops,0", "column 'b': 'oops' is not a number"},
        {"1,2,oops", "column 'y': 'oops' is not a number"},
        {"inf,2,0", "column 'a': 'inf' is not a finite number"},
        {"1e999,2,0", "column 'a': '1e999' is not a finite number"},
        {"\"1,000\",2,0", "column 'a': '1,000' could have a decimal mark or a group of thousands"},
        {"0x10,2,0", "column 'a': '0x10' is not a number"},
        {"1,2", "2 cells, where the header on line 1 has 3"},
        {"1,2,3,4", "4 cells, where the header on line 1 has 3"},
        {"1,\"2,0", "a quote is opened and never closed"},
        {"1,\"2\"x,0", "text follows a closing quote"},
    };
    for (const auto& [row, cause] : faults) {
        EXPECT_THAT(refusal("a,b,y\n1,2,0\n" + row + "\n3,4,1\n5,6,1\n"), HasSubstr("data:3: " + cause));
    }
}

TEST_F(CsvReader, NeverTakesQuantitiesForCategories) {
    for (const std::string cell : {"2024-13-01", "1,23,4"}) {
        EXPECT_THAT(refusal("a;y\n" + cell + ";1\n"), HasSubstr("data:2: column 'a': '" + cell + "'"));
    }
    EXPECT_THAT(refusal("a,y\n-,0\n-,1\n-,0\n1,1\n2,0\n"), HasSubstr("data:2: column 'a': '-' is not a number"));
    EXPECT_THAT(read("a,y\n40-49,0\n3rd,1\n").feature_names, ElementsAre("a=3rd", "a=40-49"));
}

TEST_F(CsvReader, NeverTakesARowForAComment) {
    EXPECT_THAT(read("rank,y\n# 1,0\n#2,1\n").feature_names, ElementsAre("rank=# 1", "rank=#2"));
    EXPECT_THAT(refusal("a,y\n1,0\n####,1\n2,1\n"), HasSubstr("data:3: column 'a': '####' is not a number"));
}

TEST_F(CsvReader, ChoosesColumnsByNameOrNumber) {
    const std::string_view text = "when,kind,width,height\n2024-03-01,7,1,2\n2024-03-02,8,3,4\n";
    const Table table = read(text, {.target = "kind", .ignore = {"1"}});
    EXPECT_EQ(rows_of(table.x), (Rows{{1, 2}, {3, 4}}));
    EXPECT_THAT(table.y, ElementsAre(7, 8));
    EXPECT_EQ(rows_of(read(text, {.target = "2", .columns = {"height", "width"}}).x), (Rows{{2, 1}, {4, 3}}));
    EXPECT_EQ(rows_of(read(text, {.has_target = false, .ignore = {"when"}, .max_rows = 1}).x), (Rows{{7, 1, 2}}));
    EXPECT_THAT(read(text, {.columns = {"kind"}, .categorical = {"kind"}}).feature_names,
                ElementsAre("kind=7", "kind=8"));

    EXPECT_THAT(refusal<InvalidArgument>(text, {.target = "Widht"}), HasSubstr("did you mean 'width'?"));
    EXPECT_THAT(refusal<InvalidArgument>(text, {.target = "5"}), HasSubstr("1 to 4"));
    EXPECT_THAT(refusal<InvalidArgument>(text, {.columns = {"height"}}), HasSubstr("is the target"));
    EXPECT_THAT(refusal<InvalidArgument>(text, {.ignore = {"height"}}), HasSubstr("is the target"));
}

TEST_F(CsvReader, SkipsIdentifiersAndEmptyColumnsWithAWarning) {
    std::string text = "id,notes,x,y\n";
    for (char c = 'a'; c <= 'z'; ++c) text += std::string(3, c) + ",,1,0\n";
    const Table table = read(text);
    EXPECT_THAT(table.feature_names, ElementsAre("x"));
    EXPECT_THAT(table.warnings, ElementsAre(HasSubstr("'id' is skipped"), HasSubstr("'notes' is skipped")));
    EXPECT_EQ(read(text, {.columns = {"id"}}).x.cols(), 26);
}

}  // namespace
}  // namespace mercer::io_test
