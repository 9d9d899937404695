from ex2_linear import linear_backward, linear_forward, sigmoid_backward, sigmoid_forward


def sgd_step(parameters, gradients, velocities, rate, momentum):
    for parameter, gradient, velocity in zip(parameters, gradients, velocities):
        velocity[...] = momentum * velocity + gradient
        parameter -= rate * velocity


def network_forward(x, weight1, bias1, weight2, bias2):
    z, first = linear_forward(x, weight1, bias1)
    h, middle = sigmoid_forward(z)
    y, last = linear_forward(h, weight2, bias2)
    return y, (first, middle, last)


def network_backward(dy, cache):
    first, middle, last = cache
    dh, dweight2, dbias2 = linear_backward(dy, last)
    dx, dweight1, dbias1 = linear_backward(sigmoid_backward(dh, middle), first)
    return dx, dweight1, dbias1, dweight2, dbias2
