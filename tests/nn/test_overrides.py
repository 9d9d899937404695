"""What a program may set or override in PyTorch's Module gives the same result here, or raises.

tests/parity/test_overrides.py runs TestLikePyTorch on PyTorch too.
"""

from collections import OrderedDict

import pytest

import minigrad


class TestLikePyTorch:
    @pytest.fixture
    def torch(self):
        return minigrad

    def test_extra_state(self, torch):
        class Counter(torch.nn.Linear):
            def get_extra_state(self):
                return {"count": self.count}

            def set_extra_state(self, state):
                self.count = state["count"]

        first, second = (torch.nn.Sequential(Counter(1, 1)) for _ in "ab")
        first[0].count = 3
        state = first.state_dict()
        assert list(state) == ["0.weight", "0.bias", "0._extra_state"]
        second.load_state_dict(state)
        assert second[0].count == 3
        plain = torch.nn.Sequential(torch.nn.Linear(1, 1))
        assert plain.load_state_dict(state, strict=False) == ([], ["0._extra_state"])
        assert second.load_state_dict(plain.state_dict(), strict=False) == (["0._extra_state"], [])

    def test_a_child_saves_and_loads_in_its_own_way(self, torch):
        class Renamed(torch.nn.Linear):
            def state_dict(self, *args, prefix="", **kwargs):
                state = super().state_dict(*args, prefix=prefix, **kwargs)
                state[prefix + "w"] = state.pop(prefix + "weight")
                return state

            def _save_to_state_dict(self, destination, prefix, keep_vars):
                super()._save_to_state_dict(destination, prefix, keep_vars)
                destination[prefix + "note"] = "hello"

            def _load_from_state_dict(self, state, prefix, *rest):
                state[prefix + "weight"] = state.pop(prefix + "w")
                note = state.pop(prefix + "note")
                super()._load_from_state_dict(state, prefix, *rest)
                self.seen = note, self.weight.item()

        first, second = (torch.nn.Sequential(Renamed(1, 1)) for _ in "ab")
        state = first.state_dict()
        second.load_state_dict(state)
        assert list(state) == ["0.bias", "0.note", "0.w"]
        assert second[0].seen == ("hello", first[0].weight.item())

    def test_unexpected_keys_at_every_depth(self, torch):
        model = torch.nn.Sequential(torch.nn.Sequential(torch.nn.ReLU()))
        state = dict.fromkeys(["0", "00.a", "0.1.a", "0.0.a"], torch.ones(1))
        assert model.load_state_dict(state, strict=False) == ([], list(state))

    def test_the_dicts_of_hooks(self, torch):
        layer = torch.nn.Identity()
        layer._forward_hooks[0] = lambda module, inputs, output: output + 1
        layer.register_forward_pre_hook(lambda module, inputs: inputs[0] * 10)
        assert layer(1) == 11
        layer._forward_hooks, layer._backward_hooks = OrderedDict(), OrderedDict()
        assert layer(1) == 10
        layer._forward_pre_hooks.clear()
        assert layer(1) == 1

    def test_a_childs_overrides_are_called(self, torch):
        class Child(torch.nn.Module):
            def _apply(self, fn):
                self.table = fn(self.table)
                return super()._apply(fn)

            def _get_name(self):
                return "Named"

            def named_modules(self, *args, **kwargs):
                return iter(())

        model = torch.nn.Sequential(Child())
        model[0].table = torch.ones(1)
        assert model.double()[0].table.dtype == torch.float64
        assert "(0): Named()" in repr(model) and list(model.modules()) == [model]

    def test_a_layers_overrides_are_called(self, torch):
        class Conv(torch.nn.Conv2d):
            def _conv_forward(self, input, weight, bias):
                return super()._conv_forward(input, weight * 0 + 3, None)

        class Strict(torch.nn.BatchNorm1d):
            def _check_input_dim(self, input):
                raise ValueError("never")

        class Sevens(torch.nn.LazyLinear):
            def reset_parameters(self):
                if self.in_features:
                    torch.nn.init.constant_(self.weight, 7)

        assert Conv(1, 1, 1)(torch.ones(1, 1, 1, 1)).item() == 3
        assert Sevens(1, bias=False)(torch.ones(1, 2)).item() == 14
        with pytest.raises(ValueError, match="never"):
            Strict(2)(torch.ones(2, 2))


@pytest.mark.parametrize(
    "code, message",
    [
        ("m = nn.Embedding(2, 2); m.max_norm = 1; m(x.long())", "max_norm"),
        ("m = nn.Embedding(2, 2); m.scale_grad_by_freq = True; m(x.long())", "scale_grad"),
        ("m = nn.LazyLinear(2); m.out_features = 3; m(x)", "out_features"),
        ("nn.Module()._backward_hooks = {0: print}", "backward hooks"),
        ("nn.Module()._parameters = {}", "register_parameter"),
        ("nn.Module()._buffers['a'] = x", "register_buffer"),
        ("class M(nn.Module): _call_impl = print", "ignore M._call_impl"),
        ("class M(nn.LazyLinear): cls_to_become = None", "ignore M.cls_to_become"),
        (
            "class M(nn.Module): _version, _load_from_state_dict = 2, print\n"
            "M().load_state_dict({})",
            "M._version",
        ),
    ],
)
def test_what_would_be_ignored_raises(code, message):
    with pytest.raises((NotImplementedError, AttributeError, ValueError), match=message):
        exec(code, {"nn": minigrad.nn, "x": minigrad.ones(1, 1, 1, 1)})
