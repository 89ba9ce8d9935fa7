// Files of many pieces and several windows, whose rows follow from their numbers.

#include <fmt/format.h>

#include <functional>

#include "io/file_test.hpp"
#include "io/table/readers.hpp"

namespace mercer::io_test {
namespace {

constexpr Index rows = 600'000;

/// Row i is on line i + 2, unless `row` adds lines.
std::string text_of(std::string_view first_line, const std::function<std::string(Index)>& row) {
    std::string text(first_line);
    for (Index i = 0; i < rows; ++i) text += row(i);
    return text;
}

std::string csv_row(Index i) { return fmt::format("{},{}.25,{}\r\n", i, -i, i % 3 == 0 ? "even" : "odd"); }
std::string libsvm_row(Index i) { return fmt::format("{} 1:{}.25 {}:{}\n", i % 3, -i, 2 + i % 5, i); }
double second_of(Index i) { return i == 0 ? 0.25 : static_cast<double>(-i) - 0.25; }

/// The first row that `is_right` refuses, or -1.
Index first_wrong(Index count, const std::function<bool(Index)>& is_right) {
    for (Index i = 0; i < count; ++i) {
        if (!is_right(i)) return i;
    }
    return -1;
}

class LargeFile : public FileTest, public ::testing::WithParamInterface<int> {
protected:
    static ReadOptions with_threads(ReadOptions options = {}) {
        options.context = Context({.device = "cpu", .threads = GetParam()});
        return options;
    }

    static void expect_csv_rows(const Table& table, Index first, Index count) {
        ASSERT_EQ(table.rows(), count);
        EXPECT_EQ(first_wrong(count,
                              [&](Index row) {
                                  const Index i = first + row;
                                  return table.x(row, 0) == static_cast<double>(i) && table.x(row, 1) == second_of(i) &&
                                         table.y[row] == (i % 3 == 0 ? 0 : 1);
                              }),
                  -1);
    }
};

TEST_P(LargeFile, CsvKeepsEveryRowInItsPlace) {
    const std::string text =
        text_of("a,b,y\n", [](Index i) { return (i % 1000 == 999 ? "# note\n\n" : "") + csv_row(i); });
    for (const Index most : {Index{-1}, rows, Index{345'678}}) {
        const Table table = read(text, with_threads({.columns = {"a", "b"}, .max_rows = most}));
        expect_csv_rows(table, 0, most < 0 ? rows : most);
        EXPECT_EQ(first_wrong(table.rows(), [&](Index i) { return table.lines[i] == i + 2 + (i + 1) / 1000 * 2; }), -1);
        EXPECT_THAT(table.warnings, IsEmpty());
    }
}

TEST_P(LargeFile, CsvNeverTakesQuotedLinesForRows) {
    // From the middle on, nearly every cut falls within quotes, among lines that would pass for rows.
    const auto row = [](Index i) { return (i > rows / 2 ? "\"x\nx,1,2,odd\nx,3,4,odd\nx\"," : "x,") + csv_row(i); };
    const Table table = read(text_of("note,a,b,y\n", row), with_threads({.ignore = {"note"}}));
    expect_csv_rows(table, 0, rows);
    EXPECT_EQ(table.lines.back(), rows + 1 + 3 * (rows / 2 - 2));
}

TEST_P(LargeFile, CsvReadsLateGapsAndFormattedNumbers) {
    const auto row = [](Index i) {
        return i == 500'000 ? "\"500,000.0\",-500000.25,odd\n" : i == 500'002 ? "500002,NA,odd\n" : csv_row(i);
    };
    const Table table = read(text_of("a,b,y\n", row),
                             with_threads({.columns = {"a", "b"}, .missing = Missing::drop, .max_rows = 500'003}));
    expect_csv_rows(table, 0, 500'002);
    EXPECT_THAT(table.warnings, ElementsAre(HasSubstr("data:500004: a row with a missing cell is dropped")));
}

TEST_P(LargeFile, CsvNamesTheFirstFault) {
    for (const auto& [fault, cause] :
         {std::pair{"1,2\n", "data:400002: 2 cells, where the header on line 1 has 3"},
          {"1,abc,odd\n", "data:400002: column 'b': 'abc' is not a number"},
          {"1,1e39,odd\n", "data:400002: column 'b': '1e39' is too large for float32"},
          {"1,\"2,5\",odd\n", "data:400002: column 'b': '2,5' is not a number with a decimal point"}}) {
        const std::string bad = fault;
        const std::string text =
            text_of("a,b,y\n", [&](Index i) { return i >= 400'000 && i % 20'000 == 0 ? bad : csv_row(i); });
        EXPECT_THAT(refusal(text, with_threads({.dtype = DType::float32})), HasSubstr(cause));
        expect_csv_rows(read(text, with_threads({.max_rows = 400'000})), 0, 400'000);
    }
}

TEST_P(LargeFile, CsvPassesOverANoteThatAWindowCuts) {
    // The first window ends in the note's second line.
    constexpr std::size_t first_window = 1 << 18;
    std::string text = "a,b,y\n";
    Index count = 0;
    while (text.size() < first_window - 100) text += csv_row(count++);
    text += "Source: the office\nSee " + std::string(200, 'x') + "\n";
    const Table table = read(text, with_threads({.columns = {"a", "b"}}));
    expect_csv_rows(table, 0, count);
    EXPECT_THAT(table.warnings, ElementsAre(HasSubstr(fmt::format("data:{}: the note below", count + 2))));
}

TEST_P(LargeFile, CsvWarnsOfEmptyRowsOnlyAboveTheLastRow) {
    const ReadOptions options = with_threads({.like = read("a,b,y\n" + csv_row(0) + csv_row(1)).encoding});
    const auto gap_until = [](Index end) {
        return text_of("a,b,y\n", [=](Index i) { return i >= 100'000 && i < end ? ",,\n" : csv_row(i); });
    };
    EXPECT_THAT(read(gap_until(rows), options).warnings, IsEmpty());
    EXPECT_THAT(read(gap_until(rows - 1), options).warnings,
                ElementsAre(HasSubstr("data:600000: a row of empty cells")));
}

TEST_P(LargeFile, GivesAShareOfTheRowsAndBatchesOfThem) {
    for (const bool csv : {true, false}) {
        const std::string text = csv ? text_of("a,b,y\n", csv_row) : text_of("# rows\n", libsvm_row);
        const std::vector<std::string> keep(csv ? 1 : 0, "a");
        const auto expect_rows_from = [&](const io::Frame& frame, Index first) {
            const auto is_right = [&](Index row) {
                const Index i = first + row;
                return frame.cells(row, csv ? 1 : 0) == second_of(i) && frame.lines[row] == i + 2 &&
                       (!csv || frame.kept[0].cells[row] == std::to_string(i));
            };
            EXPECT_EQ(first_wrong(frame.cells.rows(), is_right), -1);
        };
        io::Input input("data", text);
        ReadOptions options = with_threads();
        const io::Frame share = io::read_frame({input, options, keep, {123'456, 300'000}});
        EXPECT_EQ(share.survey.rows, rows);
        EXPECT_EQ(share.cells.rows(), 300'000);
        expect_rows_from(share, 123'456);

        options.like = read(text, {.max_rows = 10}).encoding;
        io::FrameStream batches({input, options, keep});
        Index first = 0;
        while (const std::optional<io::Frame> batch = batches.read_batch()) {
            expect_rows_from(*batch, first);
            first += batch->cells.rows();
        }
        EXPECT_EQ(first, rows);
    }
}

TEST_P(LargeFile, LibsvmKeepsEveryEntryInItsPlace) {
    const std::string text = text_of("# rows\n", libsvm_row);
    for (const Index most : {Index{-1}, Index{345'678}}) {
        const Table table = read(text, with_threads({.max_rows = most}));
        ASSERT_EQ(table.rows(), most < 0 ? rows : most);
        const auto is_right = [&](Index i) {
            return table.y[i] == static_cast<double>(i % 3) && table.x(i, 0) == second_of(i) &&
                   table.x(i, 1 + i % 5) == static_cast<double>(i) && table.x(i, 1 + (i + 1) % 5) == 0 &&
                   table.lines[i] == i + 2;
        };
        EXPECT_EQ(first_wrong(table.rows(), is_right), -1);
    }
}

TEST_P(LargeFile, WideLibsvmKeepsEveryEntryInItsPlace) {
    constexpr Index per_row = 4;
    const auto row = [](Index i) { return fmt::format("1 {}:1 {}:2 {}:3 {}:{}\n", i + 1, i + 2, i + 3, i + 4, i); };
    const Table table = read(text_of("", row), with_threads({.dtype = DType::float32, .allow_sparse = true}));
    const SparseView x = table.sparse.value_or(SparseMatrix()).view();
    ASSERT_EQ(x.values.rows(), rows * per_row);
    const auto is_right = [&](Index entry) {
        const Index i = entry / per_row;
        const Index k = entry % per_row;
        return x.row_starts[i] == i * per_row && x.columns[entry] == i + k &&
               x.values(entry, 0) == static_cast<double>(k == 3 ? i : k + 1);
    };
    EXPECT_EQ(first_wrong(rows * per_row, is_right), -1);
}

TEST_P(LargeFile, LibsvmNamesTheFirstFault) {
    for (const auto& [fault, cause] : {std::pair{"1 2:x\n", "data:400002: index 2: 'x' is not a number"},
                                       {"1 qid:1 2:1\n", "data:400002: only some rows have a qid"},
                                       {"1 0:1\n", "data:400002: index 0, but the training file"}}) {
        const std::string bad = fault;
        const std::string text =
            text_of("# rows\n", [&](Index i) { return i >= 400'000 && i % 20'000 == 0 ? bad : libsvm_row(i); });
        ReadOptions options = with_threads({.like = read(libsvm_row(4)).encoding});
        EXPECT_THAT(refusal(text, options), HasSubstr(cause));
        options.max_rows = 400'000;
        EXPECT_EQ(read(text, options).rows(), 400'000);
    }
}

TEST_P(LargeFile, CanBeStoppedMidway) {
    for (const std::string& text : {text_of("a,b,y\n", csv_row), text_of("", libsvm_row)}) {
        int chances = 0;
        const Context context({.device = "cpu", .threads = GetParam(), .should_stop = [&] { return ++chances == 2; }});
        EXPECT_THROW(read(text, {.context = context}), Cancelled);
    }
}

INSTANTIATE_TEST_SUITE_P(Threads, LargeFile, ::testing::Values(1, 3));

}  // namespace
}  // namespace mercer::io_test
