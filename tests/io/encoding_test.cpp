#include <cmath>

#include "io/file_test.hpp"
#include "io/table/schema.hpp"

namespace mercer::io_test {
namespace {

using ColumnEncoding = FileTest;

constexpr std::string_view pets = "size,colour,pet,age\n1,red,dog,10\n3,blue,cat,10\n8,red,dog,10\n,,cat,10\n";

TEST_F(ColumnEncoding, OneHotEncodesTextAndFillsGapsWithMeans) {
    const Table table = read(pets, {.target = "pet"});
    EXPECT_THAT(table.feature_names, ElementsAre("size", "colour=blue", "colour=red", "age"));
    EXPECT_EQ(rows_of(table.x), (Rows{{1, 0, 1, 10}, {3, 1, 0, 10}, {8, 0, 1, 10}, {4, 1.0 / 3, 2.0 / 3, 10}}));
    EXPECT_THAT(class_labels(table), ElementsAre(1, 0, 1, 0));
    EXPECT_THAT(table.warnings, ElementsAre(HasSubstr("data:5: a missing cell takes the training mean (1 row)")));
}

TEST_F(ColumnEncoding, RefusesOrDropsGapsOnRequest) {
    for (const std::string gap : {"", "?", "NA", "nan", "NaN"}) {
        const std::string text = "a,y\n1,0\n" + gap + ",1\n3,1\n";
        EXPECT_EQ(rows_of(read(text).x), (Rows{{1}, {2}, {3}}));
        EXPECT_THAT(read(text, {.missing = Missing::drop}).lines, ElementsAre(2, 4));
        EXPECT_THAT(refusal(text, {.missing = Missing::error}), HasSubstr("data:3: column 'a' has no value"));
    }
}

TEST_F(ColumnEncoding, LearnsNothingFromARowWithoutATarget) {
    const Table table = read("a,c,y\n1,p,0\n100,q,\n3,p,1\n?,p,1\n");
    EXPECT_EQ(rows_of(table.x), (Rows{{1, 1}, {3, 1}, {2, 1}}));
    EXPECT_THAT(table.warnings.front(), HasSubstr("data:3: a row without a target is dropped"));
}

TEST_F(ColumnEncoding, ScalesNumbersButNotCategoriesOrConstants) {
    // size is 1, 3, 8 and the mean 4, so its variance is (9 + 1 + 16) / 4.
    const Table standard = read(pets, {.target = "pet", .normalize = Normalize::standard});
    EXPECT_THAT(rows_of(standard.x)[2], Pointwise(DoubleNear(1e-15), {4 / std::sqrt(6.5), 0.0, 1.0, 0.0}));
    const Table range = read(pets, {.target = "pet", .normalize = Normalize::range});
    EXPECT_THAT(rows_of(range.x)[1], Pointwise(DoubleNear(1e-15), {2.0 / 7, 1.0, 0.0, 0.0}));

    const Table inexact = read("a,y\n0.1,0\n0.1,1\n0.1,1\n", {.normalize = Normalize::standard});
    EXPECT_EQ(rows_of(inexact.x), (Rows{{0}, {0}, {0}}));
}

TEST_F(ColumnEncoding, MatchesColumnsByNameWithOrWithoutTheTarget) {
    const Encoding encoding = read(pets, {.target = "pet", .dtype = DType::float32}).encoding;
    const Table shuffled =
        read("age,pet,when,colour,size\n7,dog,1/2/24,red,\n8,ant,1/2/24,green,2\n", {.like = encoding});
    EXPECT_EQ(rows_of(shuffled.x), (Rows{{4, 0, 1, 7}, {2, 0, 0, 8}}));
    EXPECT_EQ(shuffled.x.dtype(), DType::float32);
    EXPECT_THAT(shuffled.labels, ElementsAre("cat", "dog", "ant"));
    EXPECT_THAT(shuffled.y, ElementsAre(1, 2));
    EXPECT_THAT(shuffled.warnings.back(), AllOf(HasSubstr("data:3: column 'colour'"), HasSubstr("'green'")));

    const Table bare = read("colour,age,size\nblue,7,5\n", {.like = encoding});
    EXPECT_EQ(rows_of(bare.x), (Rows{{5, 1, 0, 7}}));
    EXPECT_THAT(bare.y, IsEmpty());
    EXPECT_THAT(refusal("color,age,size\nblue,7,5\n", {.like = encoding}),
                AllOf(HasSubstr("needs a column named 'colour'"), HasSubstr("did you mean 'color'?")));
    EXPECT_THAT(refusal("colour,age,size\nblue,old,5\n", {.like = encoding}), HasSubstr("data:2: column 'age'"));
}

TEST_F(ColumnEncoding, MatchesColumnsByPositionWithoutAHeader) {
    const Encoding encoding = read("id,y,a,b\n1,0,2,3\n2,1,4,5\n", {.target = "y", .ignore = {"id"}}).encoding;
    for (const std::string_view text : {"9,1,6,7\n", "9,6,7\n", "6,7\n"}) {
        EXPECT_EQ(rows_of(read(text, {.like = encoding}).x), (Rows{{6, 7}})) << text;
    }
    EXPECT_THAT(read("9,1,6,7\n", {.like = encoding}).y, ElementsAre(1));
    EXPECT_THAT(refusal("9,1,6,7,8\n", {.like = encoding}),
                HasSubstr("3 columns besides the target, and this file has 5"));
}

TEST_F(ColumnEncoding, KeepsTheTrainingTypeOfAColumnThatNowLooksNumeric) {
    const Encoding encoding = read("doors,y\n2,a\n4,b\nmany,b\n", {.categorical = {"doors"}}).encoding;
    EXPECT_EQ(rows_of(read("doors\n4\n", {.like = encoding}).x), (Rows{{0, 1, 0}}));
}

TEST_F(ColumnEncoding, RefusesAGapIfTheModelHasNoMeans) {
    const Encoding encoding(io::plain_schema(2, DType::float64));
    EXPECT_THAT(refusal("5,7\n?,2\n", {.like = encoding}), HasSubstr("data:2: column '1' has no value"));
}

}  // namespace
}  // namespace mercer::io_test
