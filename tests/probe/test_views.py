"""Graphs, summaries and plots, and that users' names stay text in all of them."""

import io
import shutil
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

import minigrad
from minigrad import nn, probe, tensor
from minigrad.autograd import Function

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
NAMES = ["<b>x</b>", "a&amp;b", 'say "hi"', 'back\\"', "\\N\\", "$\\frac$", "_x", "{a|b}:c", "é"]


def cells(table):
    lines = repr(table).removesuffix(table.note).splitlines()[2:]
    return [[cell.strip() for cell in line.split("  ") if cell] for line in lines]


def small_graph():
    w = tensor(3.0, requires_grad=True)
    h = w * 2
    return h * w, w, h


def test_a_graph_has_ops_names_shapes_and_gradients():
    y, w, h = small_graph()
    assert cells(probe.graph(y, w=w, h=h)) == [
        ["w", "leaf", "()", "3", "12"],
        ["h", "Mul(w, 2)", "()", "6", "3"],
        ["%2", "Mul(h, w)", "()", "18", "1"],
    ]
    assert cells(probe.graph(w)) == [["%0", "leaf", "()", "3", "1"]]


def test_a_graph_calls_no_hook_and_leaves_backward_to_the_user():
    y, w, h = small_graph()
    calls = []
    h.retain_grad()
    for x in (w, h):
        x.register_hook(calls.append)
    probe.graph(y)
    assert (w.grad, h.grad, calls) == (None, None, [])
    y.backward()
    assert (w.grad, h.grad, calls) == (12, 3, [3, 12])
    assert [node.gradient for node in probe.graph(y).nodes] == [12, None, None]


def values(graph):
    return [node.value for node in graph.nodes]


def test_values_are_found_again_and_never_guessed():
    w, b = tensor(3.0, requires_grad=True), tensor(-1.0, requires_grad=True)
    y = (w * b + w).exp() + b
    for _ in "before backward", "after it":
        graph = probe.graph(y)
        assert values(graph) == [3, -1, -3, 0, 1, 0]
        assert [node.gradient for node in graph.nodes] == [0, 4, 1, 1, 1, 1]
        if w.grad is None:
            y.backward()
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()
    b.data = tensor(5.0)
    assert values(probe.graph(y))[2:] == [None, None, None, 0]
    with minigrad.no_grad():
        b -= 1
    assert values(probe.graph(y))[1] is None

    h = w + 2  # which keeps neither the 2 nor its result
    assert values(probe.graph(h.exp())) == [3, None, pytest.approx(148.41316)]
    assert cells(probe.graph(h.exp(), h=h))[1][:4] == ["h", "Add(%0, 2)", "()", "5"]


@pytest.mark.parametrize("dtype", [minigrad.float32, minigrad.float64])
@pytest.mark.parametrize("layer, shape", [(nn.BatchNorm1d, (3, 2)), (nn.BatchNorm2d, (2, 2, 3, 1))])
def test_naive_opens_batch_norm_into_the_paper_s_steps(layer, shape, dtype):
    model, x = layer(2).to(dtype), minigrad.randn(shape, dtype=dtype, requires_grad=True)
    assert probe.graph(model(x), model, x=x).nodes[-1].call == "BatchNorm(x, weight, bias)"
    with minigrad.naive():
        nodes = probe.graph(model(x).sum(), model, x=x).nodes
    assert [(node.name, node.call) for node in nodes if node.call][:-1] == [
        ("μ", "mean(x)"),
        ("σ²", "mean((x − μ)²)"),
        ("x̂", "(x − μ) / √(σ² + ε)"),
        ("y", "weight·x̂ + bias"),
    ]
    variance, m = x.var((0, *range(2, x.ndim)), correction=0), x.numel() / 2
    assert nodes[2].value == pytest.approx(variance.tolist(), 1e-5)
    slopes = minigrad.tensor(nodes[1].gradient).flatten().tolist()
    assert slopes == pytest.approx((-m / (variance + 1e-5).sqrt()).tolist(), 1e-5)


def test_batch_norm_opens_in_its_other_uses_too():
    def names(model, x):
        with minigrad.naive():
            return [node.name for node in probe.graph(model(x), x=x).nodes if node.call]

    x, bn = minigrad.randn(4, 2, requires_grad=True), nn.BatchNorm1d(2)
    assert names(nn.Sequential(bn, bn), x)[3:] == ["y", "μ_2", "σ²_2", "x̂_2", "y_2"]
    assert names(nn.BatchNorm1d(2, affine=False), x) == ["μ", "σ²", "x̂", "y"]
    assert names(bn, x.detach()) == ["y"]
    assert names(bn.eval(), x) == ["x̂", "y"]
    assert names(bn.train().requires_grad_(False), x) == ["μ", "σ²", "x̂", "y"]


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_printing_works_where_unicode_does_not(encoding, monkeypatch):
    x, pipe = minigrad.randn(4, 2, requires_grad=True), io.TextIOWrapper(io.BytesIO(), encoding)
    with minigrad.naive():
        graph = probe.graph(nn.BatchNorm1d(2)(x), {"学": x})
    monkeypatch.setattr(sys, "stdout", pipe)
    print(graph, flush=True)
    assert rb"(\u5b66 - mu) / sqrt(var + eps)" in pipe.buffer.getvalue()


def test_a_function_is_one_node():
    class Double(Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return 2 * x

        @staticmethod
        def backward(ctx, grad):
            return 2 * grad

    x = tensor(1.0, requires_grad=True)
    rows = cells(probe.graph(Double.apply(x), x=x))
    assert rows == [["x", "leaf", "()", "1", "2"], ["%1", "Double(x)", "()", "2", "1"]]


def test_a_compiled_call_is_one_node():
    model, x = minigrad.compile(nn.Sequential(nn.Linear(2, 2), nn.ReLU())), minigrad.ones(1, 2)
    for _ in range(3):
        y = model(x)
    *_, call, total = probe.graph(y.sum(), y=y).nodes
    assert call.call.startswith("Compiled(") and call.value == y.tolist() and total.gradient == 1


def test_a_deep_graph_is_shown_as_a_table():
    y = tensor(1.0, requires_grad=True)
    for _ in range(3000):
        y = y + 1
    assert list(probe.graph(y)._repr_mimebundle_()) == ["text/html"]


def test_without_graphviz_there_is_still_text(monkeypatch):
    monkeypatch.setitem(sys.modules, "graphviz", None)
    graph = probe.graph(small_graph()[0])
    assert "Mul" in repr(graph) and "Mul" in graph._repr_mimebundle_()["text/html"]
    with pytest.raises(ImportError, match="pip install graphviz"):
        graph.picture()


def test_wrong_arguments():
    with pytest.raises(ValueError, match="no graph"):
        probe.graph(tensor(1.0))
    with pytest.raises(TypeError, match="expects a Tensor, got Linear"):
        probe.graph(nn.Linear(1, 1))
    with pytest.raises(ValueError, match="names no format"):
        probe.graph(small_graph()[0]).save("graph")
    for tool in (probe.summary, probe.lint):
        with pytest.raises(TypeError, match="expects an nn.Module, got Tensor"):
            tool(tensor(1.0), nn.Linear(1, 1))
        with pytest.raises(TypeError, match=r"such as minigrad.randn\(1, 784\)"):
            tool(nn.Linear(784, 1), (1, 784))
    with pytest.raises(TypeError, match="loss=lambda output"):
        probe.lint(nn.ReLU(), tensor(1.0), loss=nn.MSELoss())


def test_a_summary_counts_each_tensor_once():
    shared = nn.Linear(8, 8)
    conv = nn.Conv2d(1, 2, 3).requires_grad_(False)
    model = nn.Sequential(nn.Sequential(conv, nn.BatchNorm2d(2)), nn.Flatten(), shared, shared)
    model[1].spare = nn.Linear(1, 1)
    summary = probe.summary(model, minigrad.randn(1, 1, 4, 4))
    assert cells(summary) == [
        ["0.0", "Conv2d", "(1, 2, 2, 2)", "20"],
        ["0.1", "BatchNorm2d", "(1, 2, 2, 2)", "4", "5"],
        ["2", "Linear", "(1, 8)", "72"],
        ["2", "Linear", "(1, 8)", "shared"],
        ["1.spare", "Linear", "not called", "2"],
    ]
    assert (summary.trainable, summary.frozen, summary.buffers) == (78, 20, 5)


def test_a_summary_takes_one_example_and_lazy_layers():
    model = nn.Sequential(nn.LazyLinear(3), nn.BatchNorm1d(3))
    assert probe.summary(model, minigrad.randn(1, 5)).trainable == 18 + 6


@pytest.fixture
def named():
    """A model whose layers have awkward names, after one recorded step."""
    model = nn.Sequential({name: nn.Linear(2, 2) for name in NAMES} | {"bn": nn.BatchNorm1d(2)})
    model.append(nn.Tanh())
    with probe.Recorder(model) as recorder:
        model(minigrad.randn(9, 2)).sum().backward()
    return model, recorder


def test_names_stay_text_in_html(named):
    model, recorder = named
    x = minigrad.randn(9, 2)
    mistakes = probe.lint(model, x, loss=lambda y: y.detach())
    for shown in (probe.summary(model, x), mistakes, recorder):
        texts, parser = [], HTMLParser()
        parser.handle_data = texts.append
        parser.feed(shown._repr_html_())
        assert all(any(name in text for text in texts) for name in NAMES)


@needs_dot
def test_names_stay_text_in_the_picture(tmp_path):
    leaves = {name: tensor(1.0, requires_grad=True) for name in [*NAMES, "two\nlines\0"]}
    graph = probe.graph(sum(leaves.values()), leaves)
    graph.save(tmp_path / "graph.svg")
    texts = [element.text for element in ElementTree.parse(tmp_path / "graph.svg").iter()]
    assert {*NAMES, r"two\nlines\x00"} <= set(texts)
    assert graph._repr_mimebundle_() == {
        "image/svg+xml": (tmp_path / "graph.svg").read_text("utf-8")
    }


def test_the_plot_shows_what_was_recorded_under_the_users_names(named, tmp_path):
    _, recorder = named
    figure = recorder.plot(tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert all(
        line.endswith(f"(from layer {name})") for name, line in zip(NAMES, legend, strict=True)
    )
    [panel] = [axes for axes in figure.axes if axes.get_title().startswith("Gradient at")]
    assert panel.lines[0].get_ydata() == recorder[NAMES[0], "gradient"].values


def recorded(depth, with_bn, scale=1.0):
    norm = nn.BatchNorm1d if with_bn else nn.Identity
    model = nn.Sequential(
        *[f() for _ in range(depth) for f in (lambda: nn.Linear(3, 3), lambda: norm(3), nn.Tanh)]
    )
    with probe.Recorder(model, every=1) as recorder:
        for factor in 1.0, scale:
            (model(minigrad.randn(9, 3)) * factor).sum().backward()
    return recorder


def panels(figure, title):
    return [axes for axes in figure.axes if axes.get_title().startswith(title)]


def test_two_runs_stand_side_by_side_on_the_same_scales_with_a_line_a_layer(tmp_path):
    runs = {"plain": recorded(10, False), "$BN$": recorded(10, True)}
    figure = probe.side_by_side(runs, tmp_path / "both.png", ["histogram", "gradient"])
    assert (tmp_path / "both.png").read_bytes().startswith(b"\x89PNG")
    left, right = panels(figure, "Gradient at")
    assert left.get_ylim() == right.get_ylim() and len(left.lines) == len(right.lines) == 10
    for axes, recorder in zip((left, right), runs.values()):
        assert [*axes.lines[1].get_ydata()] == [*recorder["5", "gradient"].values]
    assert all(len(axes.patches) == 20 for axes in panels(figure, "Histograms"))
    assert len(probe.side_by_side(runs, quantities=["gradient"]).axes) == 4  # with the legends
    with pytest.raises(ValueError, match="must be among"):
        probe.side_by_side(runs, quantities=["mean_gap"])
    with pytest.raises(TypeError, match="a dict of Recorders"):
        probe.side_by_side([*runs.values()])


def test_a_gradient_that_has_reached_zero_is_drawn_at_a_tick_that_says_so():
    [axes] = panels(recorded(2, False, scale=0.0).plot(), "Gradient at")
    assert axes.lines[0].get_ydata()[-1] == 0 and axes.get_ylim()[0] < 0
    assert (axes.get_yticks()[0], axes.get_yticklabels()[0].get_text()) == (0, "0")


def test_a_plot_that_fails_half_way_keeps_the_earlier_file(named, tmp_path, monkeypatch):
    def fail(figure, path, **options):
        path.write_bytes(b"half")
        raise OSError(28, "No space left on device")

    _, recorder = named
    figure = recorder.plot(tmp_path / "plot")
    earlier = (tmp_path / "plot.png").read_bytes()
    monkeypatch.setattr(type(figure), "savefig", fail)
    with pytest.raises(OSError, match="No space"):
        recorder.plot(tmp_path / "plot.png")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [earlier]


def test_a_diverged_run_can_be_plotted_and_an_empty_one_says_why():
    model = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2), nn.Sigmoid())
    with probe.Recorder(model, every=1) as recorder:
        with pytest.raises(ValueError, match="Nothing has been recorded"):
            recorder.plot()
        for value in (0.0, float("inf")):
            model(minigrad.full((4, 2), value)).sum().backward()
    assert "nan" in repr(recorder)
    assert recorder.plot()._repr_png_().startswith(b"\x89PNG")


def test_a_few_numbers_keep_their_signs_and_more_are_marked_as_rms():
    w, b = tensor(2.0, requires_grad=True), tensor([[1.0]], requires_grad=True)
    u, v = minigrad.ones(2, requires_grad=True), minigrad.ones(7, requires_grad=True)
    y = -3 * w - 1234 * b.sum() - 5 * v.sum() - u[0]
    for _ in "measured", "from .grad":
        graph = probe.graph(y, w=w, b=b, u=u, v=v)
        shown = {row[0]: row[-1] for row in cells(graph)}
        assert [shown[name] for name in "wbuv"] == ["-3", "-1234", "[-1, 0]", "rms 5"]
        assert "grad -3" in graph.picture().source and "grad rms 5" in graph.picture().source
        if w.grad is None:
            y.backward()


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_a_tiny_or_huge_float64_gradient_keeps_its_size(size):
    w = minigrad.ones(8, dtype=minigrad.float64, requires_grad=True)
    assert probe.graph((w * size).sum()).nodes[0].gradient == size


def test_percentiles_among_infinities():
    model = nn.Identity()
    with probe.Recorder(model) as recorder:
        model(tensor([-float("inf"), 1, 1, float("inf"), float("inf")]))
    assert recorder["Identity", "percentiles"].values.tolist() == [[-float("inf"), 1, float("inf")]]
