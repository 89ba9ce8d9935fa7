#!/usr/bin/env python3
"""Trains the four nets of Simard, Steinkraus and Platt (2003) on MNIST, and prints their test errors.

usage: mnist.py FOLDER [NET ...]    (FOLDER holds MNIST's four *-ubyte.gz files; NET is plain, affine, elastic or conv)

The settings were chosen by training on the first 50,000 training images and scoring the other 10,000.
"""

import sys
import time
from pathlib import Path

import mercer

NETS = {
    "plain": mercer.MLPClassifier(800, max_iter=20, learning_rate_init=0.002),
    "affine": mercer.MLPClassifier(800, max_iter=30, learning_rate_init=0.002, augment="affine"),
    "elastic": mercer.MLPClassifier(800, max_iter=150, learning_rate_init=0.002, augment="elastic"),
    "conv": mercer.ConvNetClassifier(max_iter=90, learning_rate_init=0.003, augment="elastic", batch_size=128),
}

if len(sys.argv) < 2 or not set(sys.argv[2:]) <= NETS.keys():
    sys.exit(__doc__)
train = mercer.read_table(Path(sys.argv[1], "train-images-idx3-ubyte.gz"))
test = mercer.read_table(Path(sys.argv[1], "t10k-images-idx3-ubyte.gz"), like=train)

for name in sys.argv[2:] or NETS:
    model = NETS[name].set_params(learning_rate="cosine", random_state=0)
    start = time.perf_counter()
    model.fit(train.X, train.y)
    seconds = time.perf_counter() - start
    print(f"{name}: {seconds:.0f} s on {model.device_}, test error {1 - model.score(test.X, test.y):.2%}", flush=True)
