"""Classifies each row of a test set by its nearest neighbours in a training set."""

import numpy as np

rng = np.random.default_rng(1967)
classes, features, k = 5, 16, 9
prototypes = rng.normal(0, 0.8, (classes, features))
units = rng.uniform(0.5, 20, features)


def make_data(count):
    labels = rng.integers(classes, size=count)
    return (prototypes[labels] + rng.standard_normal((count, features))) * units, labels


def predict(train, labels, test):
    predictions = np.empty(len(test), dtype=int)
    for i, row in enumerate(test):
        distances = np.sqrt(np.sum((train - row) ** 2, axis=1))
        nearest = np.argsort(distances)[:k]
        votes = np.bincount(labels[nearest], weights=1 / distances[nearest], minlength=classes)
        predictions[i] = votes.argmax()
    return predictions


X_train, y_train = make_data(5000)
X_test, y_test = make_data(2000)
mean, std = X_train.mean(axis=0), X_train.std(axis=0)
predicted = predict((X_train - mean) / std, y_train, (X_test - mean) / std)

confusion = np.zeros((classes, classes), dtype=int)
np.add.at(confusion, (y_test, predicted), 1)
print(confusion)
precision = np.diag(confusion) / confusion.sum(axis=0)
recall = np.diag(confusion) / confusion.sum(axis=1)
print(f"accuracy {np.trace(confusion) / confusion.sum():.6g}")
print("F1:", np.round(2 * precision * recall / (precision + recall), 5))
