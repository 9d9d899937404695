"""Write BatchNorm's backward pass by hand, and let minigrad check it."""

import minigrad
from minigrad import autograd
from minigrad.nn import functional as F

EPS = 1e-5


def standardize(x):
    inverse_std = (x.var(0, correction=0) + EPS).rsqrt()
    return (x - x.mean(0)) * inverse_std, inverse_std


class BatchNorm(autograd.Function):
    @staticmethod
    def forward(ctx, x, gamma, beta):
        ctx.save_for_backward(x, gamma)
        return gamma * standardize(x)[0] + beta

    @staticmethod
    def backward(ctx, grad):
        # Statistics that forward saved would count as constants here. That is right for the first
        # derivative and wrong for the second, so they are computed from x again.
        x, gamma = ctx.saved_tensors
        x_hat, inverse_std = standardize(x)
        through_mean = grad.mean(0)
        through_variance = x_hat * (grad * x_hat).mean(0)
        dx = gamma * inverse_std * (grad - through_mean - through_variance)
        return dx, (grad * x_hat).sum(0), grad.sum(0)


class ForgetsTheVariance(BatchNorm):
    @staticmethod
    def backward(ctx, grad):
        x, gamma = ctx.saved_tensors
        x_hat, inverse_std = standardize(x)
        return gamma * inverse_std * (grad - grad.mean(0)), (grad * x_hat).sum(0), grad.sum(0)


minigrad.manual_seed(0)
inputs = x, gamma, beta = [
    minigrad.randn(shape, dtype=minigrad.float64, requires_grad=True) for shape in [(8, 3), 3, 3]
]
built_in = F.batch_norm(x, None, None, gamma, beta, training=True, eps=EPS)
print("Same output as F.batch_norm:", minigrad.allclose(BatchNorm.apply(*inputs), built_in))
print("First derivatives are right:", autograd.gradcheck(BatchNorm.apply, inputs))
print("Second derivatives are right:", autograd.gradgradcheck(BatchNorm.apply, inputs))

try:
    autograd.gradcheck(ForgetsTheVariance.apply, inputs)
except autograd.GradcheckError as error:
    print(f"\nWith one term left out:\n{error}")
