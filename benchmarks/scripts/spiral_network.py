"""A two-layer network that tells spirals apart, with backpropagation and Adam by hand."""

import numpy as np

np.random.seed(0)
points, classes, hidden = 2000, 4, 128
labels = np.repeat(np.arange(classes), points)
radius = np.tile(np.linspace(0.05, 1, points), classes)
angle = labels * 2 * np.pi / classes + 4 * radius + 0.3 * np.random.randn(labels.size)
X = np.c_[radius * np.sin(angle), radius * np.cos(angle)]


class Network:
    def __init__(self):
        self.W1 = np.random.randn(2, hidden)
        self.b1 = np.zeros(hidden)
        self.W2 = np.random.randn(hidden, classes) / np.sqrt(hidden)
        self.b2 = np.zeros(classes)

    def forward(self, X):
        h = np.tanh(X.dot(self.W1) + self.b1)
        scores = h.dot(self.W2) + self.b2
        e = np.exp(scores - np.max(scores, axis=1, keepdims=True))
        return h, e / np.sum(e, axis=1, keepdims=True)

    def gradients(self, X, y):
        h, delta = self.forward(X)
        delta[np.arange(len(y)), y] -= 1
        delta /= len(y)
        back = delta.dot(self.W2.T) * (1 - h**2)
        return {"W1": X.T.dot(back), "b1": back.sum(0), "W2": h.T.dot(delta), "b2": delta.sum(0)}


net = Network()
m = {name: np.zeros_like(value) for name, value in vars(net).items()}
v = {name: np.zeros_like(value) for name, value in vars(net).items()}
t = 0
for epoch in range(1, 37):
    for batch in np.array_split(np.random.permutation(len(X)), 16):
        t += 1
        for name, g in net.gradients(X[batch], labels[batch]).items():
            m[name] = 0.9 * m[name] + 0.1 * g
            v[name] = 0.999 * v[name] + 0.001 * g**2
            update = m[name] / (1 - 0.9**t) / (np.sqrt(v[name] / (1 - 0.999**t)) + 1e-8)
            vars(net)[name] -= 0.01 * update
    if epoch % 6 == 0:
        _, p = net.forward(X)
        loss = -np.log(p[np.arange(len(X)), labels]).mean()
        print(f"epoch {epoch}: loss {loss:.6g}, accuracy {np.mean(p.argmax(1) == labels):.4f}")
