#pragma once

#include "core/checkpoint.hpp"
#include "models/net/training.hpp"

// Each continues from `parts`, whose weights the network holds too, or from the checkpoint. It leaves the result in
// both.

namespace mercer {

/// SGD or Adam, epoch by epoch.
void descend(NetTraining& training, NumpyRandom& random, Checkpoint& checkpoint, NetParts& parts);

/// L-BFGS, on the loss of all rows. A checkpoint keeps the weights, and the curvature is learnt anew.
void minimise_by_lbfgs(NetTraining& training, Checkpoint& checkpoint, NetParts& parts);

}  // namespace mercer
