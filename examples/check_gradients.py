"""Check the gradients of a function, of a model, and of an op whose backward is wrong."""

import minigrad
from minigrad import nn
from minigrad.autograd import Function, GradcheckError, gradcheck, gradgradcheck

minigrad.manual_seed(0)
x = minigrad.randn(8, 3)

print("A function:", gradcheck(lambda x: (x.sin() * x).sum(), x))

model = nn.Sequential(nn.Linear(3, 4, bias=False), nn.BatchNorm1d(4), nn.Sigmoid())
print("A model:", gradcheck(model, x))
print("Its second derivatives:", gradgradcheck(model, x))


class Normalize(Function):
    """BatchNorm without gamma and beta. Its backward has a mistake for you to fix."""

    @staticmethod
    def forward(ctx, x):
        std = x.std(0, correction=0)
        x_hat = (x - x.mean(0)) / std
        ctx.save_for_backward(x_hat, std)
        return x_hat

    @staticmethod
    def backward(ctx, grad):
        x_hat, std = ctx.saved_tensors
        return (grad - grad.mean(0)) / std  # it lacks - x_hat * (grad * x_hat).mean(0)


def function(x):
    x_hat = Normalize.apply(x.exp())
    return x_hat.tanh()


try:
    print("Normalize:", gradcheck(function, x))
except GradcheckError as error:
    print("Normalize:", error)
