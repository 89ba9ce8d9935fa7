// Trains a classifier on two rings, then sums a kernel over the same points.

#include <cmath>
#include <cstdio>
#include <vector>

#include "mercer/mercer.hpp"

int main() try {
    constexpr mercer::Index rows = 400;
    std::vector<float> coordinates;
    std::vector<mercer::Label> labels;
    for (int i = 0; i < rows; ++i) {
        const float radius = i % 2 == 0 ? 1 : 2;
        coordinates.insert(coordinates.end(), {radius * std::cos(0.1F * i), radius * std::sin(0.1F * i)});
        labels.push_back(i % 2);
    }
    const mercer::MatrixView points(coordinates.data(), rows, 2);

    const mercer::Context context({.device = "auto"});
    const mercer::SvcModel model =
        mercer::fit(context, points, labels, {.kernel = mercer::Kernel::gaussian(0.7), .C = 10});
    const bool separated = mercer::predict(context, model, points) == labels;
    std::printf("the rings are %s\n", separated ? "separated" : "not separated");

    // Each of the 200 inner points lies one length scale from the centre, and each outer one two.
    const float centre[] = {0, 0};
    const mercer::Matrix sum = mercer::kernel_sum(context, {centre, 1, 2}, points);
    std::printf("the sum at the centre is %.2f\n", sum(0, 0));
    return 0;
} catch (const mercer::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
