"""Aligns two DNA sequences by Needleman and Wunsch's method, one cell at a time."""

import numpy as np

rng = np.random.default_rng(1970)
length, gap = 750, -2
substitution = np.where(np.eye(4, dtype=bool), 2, -1)

first = rng.integers(0, 4, length)
second = first.copy()
mutated = rng.random(length) < 0.15
second[mutated] = rng.integers(0, 4, mutated.sum())
second = np.delete(second, rng.choice(length, 25, replace=False))

n, m = len(first), len(second)
score = np.zeros((n + 1, m + 1), dtype=int)
score[:, 0] = gap * np.arange(n + 1)
score[0, :] = gap * np.arange(m + 1)
for i in range(1, n + 1):
    for j in range(1, m + 1):
        match = score[i - 1, j - 1] + substitution[first[i - 1], second[j - 1]]
        score[i, j] = max(match, score[i - 1, j] + gap, score[i, j - 1] + gap)

top, bottom = [], []
i, j = n, m
while i > 0 or j > 0:
    if i and j and score[i, j] == score[i - 1, j - 1] + substitution[first[i - 1], second[j - 1]]:
        i, j = i - 1, j - 1
        top.append("ACGT"[first[i]])
        bottom.append("ACGT"[second[j]])
    elif i and score[i, j] == score[i - 1, j] + gap:
        i -= 1
        top.append("ACGT"[first[i]])
        bottom.append("-")
    else:
        j -= 1
        top.append("-")
        bottom.append("ACGT"[second[j]])

print("score:", score[n, m])
print(f"identity: {np.mean(np.array(top) == np.array(bottom)):.6g}")
print("".join(reversed(top))[:70])
print("".join(reversed(bottom))[:70])
