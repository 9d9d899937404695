import numpy as np


def batchnorm_forward(x, gamma, beta, eps):
    mean = x.mean(0)
    variance = x.var(0)
    x_hat = (x - mean) / np.sqrt(variance + eps)
    y = gamma * x_hat + beta
    cache = {"x": x, "gamma": gamma, "eps": eps, "mean": mean, "variance": variance, "x_hat": x_hat}
    return y, cache


class BatchNorm:
    def __init__(self, features, momentum=0.1, eps=1e-5):
        self.momentum, self.eps = momentum, eps
        self.gamma, self.beta = np.ones(features), np.zeros(features)
        self.running_mean, self.running_var = np.zeros(features), np.ones(features)
        self.training = True

    def forward(self, x):
        if self.training:
            y, cache = batchnorm_forward(x, self.gamma, self.beta, self.eps)
            unbiased = cache["variance"] * len(x) / (len(x) - 1)
            self.running_mean += self.momentum * (cache["mean"] - self.running_mean)
            self.running_var += self.momentum * (unbiased - self.running_var)
            return y
        std = np.sqrt(self.running_var + self.eps)
        return self.gamma * (x - self.running_mean) / std + self.beta
