"""Draws docs/picture.png, the README's picture. Run it from the project's root."""

import numpy as np

import pounet

x = np.random.default_rng(0).random((10_000, 2))
y = np.tanh(20 * (x[:, 1] - 0.5 - 0.2 * np.sin(6 * x[:, 0])))
pounet.fit(x, y, tol=1e-6).plot(x, y).savefig("docs/picture.png", dpi=70)
