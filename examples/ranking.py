#!/usr/bin/env python3
"""Learns to order each query's documents from grades that can be compared only within a query."""

import numpy as np

import mercer

random = np.random.default_rng(0)
query = np.repeat(np.arange(200), 25)
X = random.normal(size=(len(query), 5))
relevance = X @ [2, -1, 0.5, 0, 0] + random.normal(scale=0.5, size=len(X))
strictness = random.normal(size=200)[query]
grade = np.digitize(relevance - strictness, [-1, 1, 3])
train, test = query < 150, query >= 150

model = mercer.PairwiseRanker().fit(X[train], grade[train], qid=query[train])
scores = model.predict(X[test])

print(f"Weights from {model.n_pairs_:,} pairs:", model.coef_.round(1))
print(f"NDCG of the first ten: {mercer.ndcg_score(grade[test], scores, qid=query[test], k=10):.3f}")
print(f"Share of pairs in the right order: {mercer.wmw_score(grade[test], scores, qid=query[test]):.3f}")
