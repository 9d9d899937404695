import math


class Scalar:
    def __init__(self, value, parents=()):
        self.value, self.parents, self.grad = value, parents, 0.0


def add(a, b):
    return Scalar(a.value + b.value, [(a, 1.0), (b, 1.0)])


def mul(a, b):
    return Scalar(a.value * b.value, [(a, b.value), (b, a.value)])


def power(a, n):
    return Scalar(a.value**n, [(a, n * a.value ** (n - 1))])


def exp(a):
    value = math.exp(a.value)
    return Scalar(value, [(a, value)])


def in_order(output):
    order, seen = [], set()

    def visit(scalar):
        if scalar not in seen:
            seen.add(scalar)
            for parent, _ in scalar.parents:
                visit(parent)
            order.append(scalar)

    visit(output)
    return order


def backward(output):
    output.grad = 1.0
    for scalar in reversed(in_order(output)):
        for parent, slope in scalar.parents:
            parent.grad += scalar.grad * slope
