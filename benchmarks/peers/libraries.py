"""River and Vowpal Wabbit, with one model for each output. They come with the `bench` extra."""

import numpy as np


class _OnePerOutput:
    needs_scaled_targets = True

    def predict(self, z):
        x = self.encode(z[:-1].tolist())
        return np.array([self.predict_one(model, x) for model in self.models])

    def learn(self, z, y):
        predicted = np.empty_like(y)
        for t, (row, targets) in enumerate(zip(z[:, :-1].tolist(), y.tolist(), strict=True)):
            x = self.encode(row)
            for k, model in enumerate(self.models):
                predicted[t, k] = self.predict_one(model, x)
                self.learn_one(model, x, targets[k])
        return predicted


class River(_OnePerOutput):
    """Its linear regression. The rate is divided by the number of inputs, to stay stable."""

    def __init__(self, inputs, outputs, rate):
        from river import linear_model, optim

        self.models = [
            linear_model.LinearRegression(optim.SGD(rate / inputs), intercept_lr=rate / inputs)
            for _ in range(outputs)
        ]

    def encode(self, row):
        return dict(enumerate(row))

    def predict_one(self, model, x):
        return model.predict_one(x)

    def learn_one(self, model, x, y):
        model.learn_one(x, y)


class VowpalWabbit(_OnePerOutput):
    """Its network of 16 hidden units, with the inputs also passed to the output."""

    def __init__(self, inputs, outputs, rate):
        from vowpalwabbit import Workspace

        arguments = f"--nn 16 --inpass --learning_rate {rate} --bit_precision 12 --quiet"
        self.models = [Workspace(arguments) for _ in range(outputs)]

    def encode(self, row):
        return "| " + " ".join(f"{j}:{value:.6g}" for j, value in enumerate(row))

    def predict_one(self, model, x):
        return model.predict(x)

    def learn_one(self, model, x, y):
        model.learn(f"{y:.6g} {x}")  # the prediction that this makes has seen the label
