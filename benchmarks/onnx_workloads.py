"""Prediction in ONNX Runtime, with all its optimizations, of the model that PyTorch exports."""

import io

import onnxruntime

from benchmarks.workloads import normal, prepared


def infer(peer, model, batch):
    net, x, file = (
        prepared(peer, model.layers).eval(),
        normal(peer, batch, *model.shape),
        io.BytesIO(),
    )
    for value in net.state_dict().values():  # trained-looking, so that no factor is exactly 1
        value += normal(peer, *value.shape).abs() / 1e3 if value.ndim else 0
    peer.torch.onnx.export(net, (x,), file, input_names=["x"], dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = peer.threads
    session, inputs = onnxruntime.InferenceSession(file.getvalue(), options), {"x": x.numpy()}
    return lambda: session.run(None, inputs)
