"""Every solution passes, and every planted mistake fails with its hint."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import minigrad
from minigrad.commands.main import main
from minigrad.exercises import compiling, handout
from minigrad.exercises.marker import Marker, load

SOLUTIONS = Path(__file__).with_name("solutions")
NAMES = [path.name for path in handout.starters()]
PACKAGE = str(Path(minigrad.__file__).parents[1])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A student's, with all exercises solved."""
    folder = shutil.copytree(SOLUTIONS, tmp_path / "Zoë's work", ignore=lambda *_: ["__pycache__"])
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", PACKAGE)
    yield folder
    for name in "exercise", *(Path(name).stem for name in NAMES):
        sys.modules.pop(name, None)


def planted(folder, number, *changes):
    file = folder / NAMES[number]
    text = file.read_text("utf-8")
    for old, new in zip(changes[::2], changes[1::2]):
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    file.write_text(text, "utf-8")
    return file


def flat(text):
    assert "Traceback" not in text and not re.search(r"minigrad[/\\]\w+[/\\]\w+\.py", text), text
    return " ".join(text.split())


def check(file, *options):
    """The real command, from the student's folder."""
    command = sys.executable, "-P", "-m", "minigrad", "check", file.name, *options
    done = subprocess.run(
        command, cwd=file.parent, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
    )
    return done.returncode, flat(done.stdout)


@pytest.mark.parametrize("number", range(1, 7))
def test_a_solution_passes_and_its_starter_is_all_to_do(folder, number, capsys):
    file = folder / NAMES[number]
    assert Marker(file).mark()
    assert f"Next is {NAMES[number + 1]}" in capsys.readouterr().out
    shutil.copyfile(handout.STARTERS / file.name, file)
    assert not Marker(file).mark()
    lines = [line for line in capsys.readouterr().out.splitlines()[1:-2] if "it needs" not in line]
    assert "YOUR TURN" in lines.pop(1)
    assert lines and all(line.startswith("  to do") for line in lines), lines


MISTAKES = [  # the exercise, the part that fails with what it says, and the change
    (1, "mul In mul.* slope for a is 3", "(a, b.value), (b, a.value)", "(a, a.value), (b, b.value)"),
    (1, "mul Its parents", "(a, b.value), (b, a.value)", "(a, b), (b, a)"),
    (1, "mul ex1_scalars.py, line 14: .*in .value", "a.value * b.value", "a * b"),
    (1, "power .*nudge a", "** (n - 1)", "**n"),
    (1, "exp The check needs `exp`", "def exp(", "def exponential("),
    (1, "in_order .*listed twice", "if scalar not in seen:", "if True:"),
    (1, "in_order .*before one of its parents", "return order", "return order[::-1]"),
    (1, "in_order .*is a pair", "for parent, _ in", "for parent in"),
    (1, "in_order .*calls itself", "visit(parent)", "in_order(scalar)"),
    (1, "backward, along a chain Start at the output", "output.grad = 1.0", "pass"),
    (1, "backward, along a chain .*Which end", "reversed(in_order(output))", "in_order(output)"),
    (1, "backward, along a chain .*slopes", "scalar.grad * slope", "slope"),
    (1, "backward, with .*replaces the other", "parent.grad +=", "parent.grad ="),
    (1, "backward, with .*billion routes", "def backward(output):", "def backward(x, grad=1):\n    x.grad += grad\n    for p, slope in x.parents:\n        backward(p, grad * slope)\n\ndef unused(output):"),
    (1, "the file runs ex1_scalars.py, line 13: .*SyntaxError", "def mul(a, b):", "def mul(a, b)"),
    (1, "the file runs .*cannot use exit", "import math", "raise SystemExit(0)"),
    (2, "linear_forward The bias is left out", " + bias,", ","),
    (2, "linear_forward It must return a pair", ", (x, weight)", ""),
    (2, "linear_forward .*line 5: .*shapes do not fit", "x @ weight", "x * weight"),
    (2, "linear_backward .*a @ b takes", "weight.T", "weight"),
    (2, "linear_backward .*weight: .*transposed", "x.T @ dy", "dy.T @ x"),
    (2, "linear_backward .*bias: .*summed", "dy.sum(0)", "dy"),
    (2, "linear_backward .*taken as a mean", "dy.sum(0)", "dy.mean(0)"),
    (2, "linear_backward .*a gradient for each of x, weight, bias", ", dy.sum(0)", ""),
    (2, "sigmoid_forward .*line 14: .*take one number", "np.exp", "__import__('math').exp"),
    (2, "sigmoid_backward dx should be an array", "return dy * y * (1 - y)", "return dy * y * (1 - y),"),
    (2, "sigmoid_forward Yours falls", "exp(-x)", "exp(x)"),
    (2, "sigmoid_forward .*overflows", "1 / (1 + np.exp(-x))", "np.exp(x) / (1 + np.exp(x))"),
    (2, "sigmoid_backward That ignores dy", "dy * y *", "y *"),
    (2, "sigmoid_backward .*cache x", "return y, y", "return y, x"),
    (2, "sigmoid_backward .*wrong sign.*It printed: look look", "return dy * y", "print('look'); return -dy * y"),
    (3, "sgd_step, .*do not move", "parameter -=", "parameter = parameter -"),
    (3, "sgd_step, .*uphill", "parameter -=", "parameter +="),
    (3, "sgd_step, .*rate is left out", "rate * velocity", "velocity"),
    (3, "sgd_step, with momentum .*forgotten", "velocity[...] =", "velocity ="),
    (3, "sgd_step, with momentum .*average", "+ gradient", "+ (1 - momentum) * gradient"),
    (3, "network_forward .*one sigmoid", "linear_forward(h,", "linear_forward(z,"),
    (3, "network_forward .*whole pair", "h, middle =", "h = middle ="),
    (3, "network_backward .*all three layers", "sigmoid_backward(dh, middle)", "dh"),
    (4, r"mean mean has shape \(6,\)", "x.mean(0)", "x.mean(1, keepdims=True)[:, 0]; return 0, locals()"),
    (4, "mean .*changes an array", "x_hat = (x - mean) /", "x -= mean; x_hat = x /"),
    (4, "mean .*keepdims", "x.mean(0)", "x.mean(0, keepdims=True)"),
    (4, "variance .*unbiased", "x.var(0)", "x.var(0, ddof=1)"),
    (4, "variance .*standard deviation", "x.var(0)", "x.std(0)"),
    (4, "x_hat eps is outside", "np.sqrt(variance + eps)", "(np.sqrt(variance) + eps)"),
    (4, "x_hat .*bracket by bracket", "sqrt(variance + eps)", "sqrt(variance) + eps"),
    (4, "x_hat .*eps = 1e-05", "sqrt(variance + eps)", "sqrt(variance + 1e-5)"),
    (4, "y gamma is forgotten", "gamma * x_hat", "x_hat"),
    (4, "BatchNorm, in training .*y alone", "            return y\n", "            return y, cache\n"),
    (4, "BatchNorm, in training .*with brackets", 'cache["mean"]', "cache.mean"),
    (4, "running_mean It never moves", "self.running_mean +=", "running_mean ="),
    (4, "running_mean .*share of the new", 'self.momentum * (cache', '(1 - self.momentum) * (cache'),
    (4, "running_var .*unbiased", " * len(x) / (len(x) - 1)", ""),
    (4, "BatchNorm, in eval mode The running estimates move", "if self.training:", "if True:"),
    (4, "BatchNorm, in eval mode .*batch's own", "std = np.sqrt(self.running_var + self.eps)", "return batchnorm_forward(x, self.gamma, self.beta, self.eps)[0]"),
    (4, "BatchNorm, in eval mode eps is left out", "running_var + self.eps", "running_var"),
    (4, "BatchNorm, in eval mode beta is forgotten", "std + self.beta", "std"),
    (5, "dbeta .*taken as a mean", "dy.sum(axis=0)", "dy.mean(axis=0)"),
    (5, r"dgamma dgamma has shape \(6, 4\)", "(dy * x_hat).sum(axis=0)", "dy * x_hat"),
    (5, "dgamma This treats x", "(dy * x_hat).sum(axis=0)", "(dy * x).sum(axis=0)"),
    (5, "dx_hat gamma is forgotten", "dy * gamma", "dy"),
    (5, "dvariance .*wrong sign", "-0.5", "0.5"),
    (5, "dvariance .*as a power", "std**3", "std"),
    (5, "dx The path through the mean is left out", " + dmean / m", ""),
    (5, "dx The path through the mean is m times", "dmean / m", "dmean"),
    (5, "dx The path through the variance is half", "dvariance * 2 *", "dvariance *"),
    (5, "batchnorm_backward.*variance is left out", " - x_hat * dgamma / m", ""),
    (5, "batchnorm_backward.*gamma is forgotten", 'scale = cache["gamma"]', "scale = 1"),
    (5, "batchnorm_backward.*calls backward_steps", "x_hat, m = c", "backward_steps(dy, cache); x_hat, m = c"),
    (6, "batchnorm2d_forward A reshape mixes", "images.transpose(0, 2, 3, 1)", "images", "reshape(n, h, w, c).transpose(0, 3, 1, 2)", "reshape(shape)"),
    (6, "batchnorm2d_forward .*wrong axis: axis 0\\.", "    y, cache = b", "    return gamma[:, None, None] * (x - x.mean(0)) / (x.var(0) + eps) ** 0.5 + beta[:, None, None], 0\n    b"),
    (6, "batchnorm2d_forward .*right values, but in the wrong places", "as_images(y, x.shape)", "y.reshape(x.shape)"),
    (6, "batchnorm2d_backward .*Arrange dy", "as_matrix(dy)", "dy.reshape(-1, dy.shape[1])"),
    (6, "batchnorm2d_forward .*each column of your matrix", "as_matrix(x)", "x.reshape(-1, x.shape[1])"),
    (6, "batchnorm2d_backward dx has the right values, .*undo", "as_images(dx, dy.shape)", "dx.reshape(dy.shape)"),
]  # fmt: skip


@pytest.mark.parametrize("mistake", MISTAKES, ids=lambda mistake: f"{mistake[0]} {mistake[1]}")
def test_a_mistake_fails_with_its_hint(folder, mistake, capsys):
    number, hint, *changes = mistake
    assert not Marker(planted(folder, number, *changes)).mark()
    printed = capsys.readouterr().out
    assert re.search(f"FAILED {hint}", flat(printed)), printed


def test_a_mistake_in_an_earlier_exercise_is_blamed_on_that(folder, capsys):
    planted(folder, 4, "x.var(0)", "x.var(0, ddof=1)")
    assert not Marker(folder / NAMES[5]).mark()
    assert "builds on exercise 4" in capsys.readouterr().out


def test_writing_the_exercises_keeps_a_student_s_work(tmp_path, capsys):
    folder = tmp_path / "new" / "work"
    assert main(["exercises", str(folder)]) == 0
    assert sorted(os.listdir(folder)) == NAMES
    (folder / NAMES[1]).write_text("mine")
    (folder / NAMES[2]).unlink()
    assert main(["exercises", str(folder)]) == 0
    assert (folder / NAMES[1]).read_text() == "mine" and (folder / NAMES[2]).exists()
    renamed = (folder / NAMES[4]).rename(folder / "ex1 of Zoë.py")
    assert handout.number_of(renamed) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nothing.py"], "there is no file"),
        (["notes.py"], "none of the exercises"),
        (["ex1_wide.py"], "not plain UTF-8"),
        (["ex7.py"], "must end in .pyx"),
        ([NAMES[2], "--train"], "exercise 5, 6 or 7"),
        (["--train"], "needs an exercise"),
        ([NAMES[2], "--timeout", "0"], "above 0"),
        ([NAMES[7]], "needs not_installed"),
    ],
)
def test_wrong_arguments(folder, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(compiling, "NEEDS", ["not_installed"])
    for name, encoding in ("notes.py", "utf-8"), ("ex7.py", "utf-8"), ("ex1_wide.py", "utf-16"):
        Path(name).write_text("x = 1", encoding)
    assert main(["check", *arguments]) == 1
    assert message in capsys.readouterr().err


def test_the_command_passes_a_file_as_windows_saves_it_and_leaves_nothing_behind(folder):
    file = folder / NAMES[3]
    file.write_text(file.read_text() + "# é\n", "utf-8-sig", newline="\r\n")
    (folder / "random.py").write_text("1 / 0")
    before = os.listdir(folder)
    code, printed = check(file)
    assert code == 0 and "Exercise 3 passes" in printed and os.listdir(folder) == before


def test_code_that_never_ends_is_stopped_at_its_line(folder):
    file = planted(folder, 2, "    return y, y", "    while True: y = y + 0")
    code, printed = check(file, "--timeout", "1")
    assert code == 1
    assert "FAILED sigmoid_forward ex2_linear.py, line 15: while True" in printed
    assert "did not finish" in printed


def test_code_that_ends_python_does_not_pass(folder):
    code, printed = check(planted(folder, 1, "value = math.exp(a.value)", "import os; os._exit(0)"))
    assert code == 1 and "FAILED exp Python itself ended" in printed


@pytest.mark.parametrize("number", [5, 6])
def test_the_network_learns_on_the_student_s_batch_norm_as_on_ours(folder, number, monkeypatch):
    from minigrad.exercises import training

    monkeypatch.setattr(training, "STEPS", 100)
    monkeypatch.setattr(training, "POINTS", 1)
    work = load(folder / NAMES[number], "exercise")

    def accuracies():
        rows = training.compare(work, folder / "figure.png").rows
        return [float(row[1].rstrip("%")) for row in rows]

    ours, theirs, plain = accuracies()
    assert abs(ours - theirs) < 1 and theirs > 60 > plain
    assert (folder / "figure.png").read_bytes().startswith(b"\x89PNG")
    if number == 5:  # it is their code that runs
        work.batchnorm_backward = lambda dy, cache: (0 * dy, 0 * dy[0], 0 * dy[0])
        assert accuracies()[1] < theirs - 5


class TestCython:
    @pytest.fixture(autouse=True)
    def needs_the_extra(self):
        for name in compiling.NEEDS:
            pytest.importorskip(name)

    def test_the_solution_passes_and_is_timed(self, folder):
        code, printed = check(folder / NAMES[7], "--timeout", "100")
        assert code == 0, printed
        for name in "your Cython", "your NumPy", "minigrad's twin", "minigrad's kernel":
            assert re.search(rf"{name} [\d,]+ [\d,]+", printed)

    def test_a_compile_error_points_at_the_line(self, folder):
        code, printed = check(planted(folder, 7, "mean[j] /= m", "mean[j] /= count"))
        assert code == 1 and "ex7_bn_kernel.pyx, line 17: undeclared name" in printed

    def test_arithmetic_on_a_view_gets_a_short_message(self, folder):
        """Cython itself crashes on this one."""
        code, printed = check(planted(folder, 7, "sqrt(inv_std[j] / m", "sqrt(inv_std / m"))
        assert code == 1 and "ex7_bn_kernel.pyx, line 22:" in printed and len(printed) < 700

    def test_a_wrong_index_points_at_the_line_and_a_crash_is_survived(self, folder, monkeypatch):
        """From the starter, which so is shown to compile."""
        monkeypatch.setenv("CFLAGS", "-O0")
        starter = (handout.STARTERS / NAMES[7]).read_text()
        forward, backward, _ = starter.split("raise NotImplementedError")
        # The first call of forward goes out of bounds. Then backward writes to no memory at all.
        mistake = "mean[next(CALLS, 0)] = 0; return np.array(x), None"
        text = f"{forward}{mistake}{backward}(<double*><size_t>m)[0] = 1\nCALLS = iter([99])\n"
        (folder / NAMES[7]).write_text(text)
        code, printed = check(folder / NAMES[7], "--timeout", "100")
        line = forward.count("\n") + 1
        assert code == 1 and f"batchnorm_forward {NAMES[7]}, line {line}: mean[next" in printed
        assert re.search("runs too far.*FAILED batchnorm_backward It crashed Python", printed)
