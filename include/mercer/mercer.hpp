#pragma once

// The whole public interface.

#include "mercer/context.hpp"
#include "mercer/density.hpp"
#include "mercer/error.hpp"
#include "mercer/estimator.hpp"
#include "mercer/evaluation.hpp"
#include "mercer/gaussian_process.hpp"
#include "mercer/kernel.hpp"
#include "mercer/kernel_regression.hpp"
#include "mercer/kernel_sum.hpp"
#include "mercer/linear_svm.hpp"
#include "mercer/matrix.hpp"
#include "mercer/mean_shift.hpp"
#include "mercer/metrics.hpp"
#include "mercer/model_file.hpp"
#include "mercer/network.hpp"
#include "mercer/ranking.hpp"
#include "mercer/segmentation.hpp"
#include "mercer/sparse_grid.hpp"
#include "mercer/svm.hpp"
#include "mercer/table.hpp"
