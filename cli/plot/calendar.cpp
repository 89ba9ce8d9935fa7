#include "plot/calendar.hpp"

#include <fmt/core.h>

#include <chrono>
#include <cmath>

namespace mercer::cli {
namespace {

using namespace std::chrono;  // NOLINT(google-build-using-namespace)

constexpr seconds::rep day_seconds = seconds(days(1)).count();

double days_of(year_month_day date) { return static_cast<double>(sys_days(date).time_since_epoch().count()); }

year_month_day date_of(double day_count) { return sys_days(days(std::lround(std::floor(day_count)))); }

std::string iso_date(year_month_day date) {
    return fmt::format("{:04}-{:02}-{:02}", int{date.year()}, unsigned{date.month()}, unsigned{date.day()});
}

std::string text_of(sys_seconds moment, seconds step, bool with_date) {
    const sys_days date = floor<days>(moment);
    if (step >= days(1)) return iso_date(date);
    const hh_mm_ss time(moment - date);
    return (with_date ? iso_date(date) + " " : "") +
           fmt::format("{:02}:{:02}", time.hours().count(), time.minutes().count()) +
           (step < 1min ? fmt::format(":{:02}", time.seconds().count()) : "");
}

std::vector<Moment> every(seconds step, double first_day, double last_day, bool with_date) {
    const double step_days = static_cast<double>(step.count()) / day_seconds;
    std::vector<Moment> moments;
    for (auto i = std::llround(std::ceil(first_day / step_days)); static_cast<double>(i) * step_days <= last_day; ++i)
        moments.push_back({static_cast<double>(i) * step_days, text_of(sys_seconds(i * step), step, with_date)});
    return moments;
}

std::vector<Moment> every_months(int step, double first_day, double last_day) {
    std::vector<Moment> moments;
    for (int count = 12 * int{date_of(first_day).year()} / step * step;; count += step) {
        const year_month_day date = year(count / 12) / (count % 12 + 1) / 1;
        if (days_of(date) > last_day) return moments;
        if (days_of(date) >= first_day) moments.push_back({days_of(date), iso_date(date).substr(0, step < 12 ? 7 : 4)});
    }
}

}  // namespace

std::vector<Moment> round_moments(double first_day, double last_day, bool with_date) {
    const double span = (last_day - first_day) * day_seconds;
    if (span < 2 || first_day < days_of(year(0) / 1 / 1) || last_day > days_of(year(9999) / 12 / 31)) return {};
    const auto is_wide_enough = [&](seconds step) {
        // Long labels leave room for fewer.
        const double most_steps = step >= months(1) || !with_date ? 8 : step >= days(1) ? 6 : step >= 1min ? 4.2 : 3.5;
        return span <= most_steps * static_cast<double>(step.count());
    };
    for (const seconds step :
         std::initializer_list<seconds>{1s,    2s, 5s, 10s, 15s, 30s, 1min, 2min, 5min, 10min,    15min,
                                        30min, 1h, 2h, 3h,  6h,  12h, 24h,  48h,  96h,  weeks(1), weeks(2)}) {
        if (is_wide_enough(step)) return every(step, first_day, last_day, with_date);
    }
    for (const int step : {1, 2, 3, 6}) {
        if (is_wide_enough(months(step))) return every_months(step, first_day, last_day);
    }
    for (int power = 1;; power *= 10) {
        for (const int step : {power, 2 * power, 5 * power}) {
            if (is_wide_enough(years(step))) return every_months(12 * step, first_day, last_day);
        }
    }
}

}  // namespace mercer::cli
