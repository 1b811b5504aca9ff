import random
from collections import OrderedDict
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from core.errors import UserError
from core.network.checkpoints import load_network
from core.network.head import Switches
from core.network.legacy import read_legacy
from core.network.model import AdaptivePose
from core.network.published import from_published
from core.network.weights import save_weights
from tests.network.published_files import published_weights, save_as_published


@pytest.fixture(scope="module")
def dla():
    return published_weights("dla34")


@pytest.fixture(scope="module")
def lite_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("blaze") / "lite.safetensors"
    save_weights(AdaptivePose("blaze"), path)
    return path


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_our_file_keeps_its_weights_and_switches(tmp_path):
    saved = AdaptivePose("blaze", Switches(two_hop=False, auxiliary_heatmap=False))
    save_weights(saved, tmp_path / "a.safetensors")
    loaded = load_network(tmp_path / "a.safetensors")
    assert loaded.head.switches == saved.head.switches
    assert not loaded.training
    torch.testing.assert_close(loaded.state_dict(), saved.state_dict(), atol=1e-3, rtol=1e-3)


def test_the_second_branch_s_names_and_a_module_prefix_mean_the_same(dla):
    renamed = {
        "module." + key.replace("conv_offset_mask", "param_generator"): value
        for key, value in dla.items()
    }
    assert from_published(renamed)[0] == "dla34"
    torch.testing.assert_close(from_published(renamed)[1], from_published(dla)[1])


def test_a_zipped_file_without_the_auxiliary_head_loads(dla, tmp_path):
    torch.save({k: v for k, v in dla.items() if not k.startswith("hm_hp")}, tmp_path / "a.pth")
    head = load_network(tmp_path / "a.pth").head
    assert head.heatmap is None
    assert torch.equal(head.part_perception.weight, dla["sampler.searcher.weight"])


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"sampler.searcher.weight": None}, "no Part Perception Module"),
        ({"base.base_layer.0.weight": None}, "backbone is not"),
        ({"sampler.feat_agg.3.bias": None}, "each of the seven parts"),
        ({"sampler.feat_agg.3.bias": torch.zeros(63)}, "differs in shape"),
        ({"sampler.pred_kps_list.0.bias": torch.zeros(4)}, "17 joints"),
    ],
)
def test_other_networks_are_told_from_their_keys(dla, changes, reason):
    with pytest.raises(ValueError, match=reason):
        from_published({k: v for k, v in (dla | changes).items() if v is not None})


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"head.center.merge.bias": None}, "lacks head.center.merge.bias"),
        ({"head.wings": torch.zeros(1)}, "no place for head.wings"),
        ({"head.center.merge.bias": torch.zeros(3)}, r"merge.bias is \[3\], not \[32\]"),
        ({"head.center.merge.bias": torch.full((32,), torch.nan)}, "not finite"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_by_name(lite_file, tmp_path, changes, reason):
    tensors = {k: v for k, v in (load_file(lite_file) | changes).items() if v is not None}
    save_file(tensors, tmp_path / "odd.safetensors", {"architecture": "blaze"})
    with pytest.raises(UserError, match=f"odd.safetensors.*{reason}"):
        load_network(tmp_path / "odd.safetensors")


@pytest.mark.parametrize("zipped", [False, True])
def test_pickled_code_never_runs(tmp_path, zipped):
    saved = {"state_dict": {}, "extra": Touches(tmp_path / "ran")}
    torch.save(saved, tmp_path / "a.pth", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError, match="more than tensors"):
        load_network(tmp_path / "a.pth")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["a.pth", "a.safetensors"])
@pytest.mark.parametrize("contents", [b"", b"<html>Quota exceeded</html>", b"PK\x03\x04junk"])
def test_junk_is_refused(tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(UserError, match=f"{name} .*damaged"):
        load_network(tmp_path / name)


def test_the_old_format_keeps_views_types_and_optimizer_state(tmp_path):
    whole = torch.arange(24.0).reshape(4, 6)
    weights = OrderedDict(a=whole, b=whole.T[1:], c=torch.tensor(7), d=torch.nn.Parameter(whole[0]))
    weights._metadata = {"": {"version": 1}}
    optimizer = {"state": {140: {"step": 9, "exp_avg": whole.half()}}, "betas": (0.9, 0.999)}
    with save_as_published(weights, tmp_path / "a.pth", optimizer=optimizer).open("rb") as file:
        read = read_legacy(file)
    torch.testing.assert_close(read, {"epoch": 280, "state_dict": weights, "optimizer": optimizer})


def test_a_cut_or_spoilt_old_file_is_always_one_clear_error(tmp_path):
    path = save_as_published({"a": torch.ones(50), "b": torch.ones(3, 3)}, tmp_path / "a.pth")
    whole, chance = path.read_bytes(), random.Random(0)
    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match="damaged"):
            load_network(path)
        spoilt = bytearray(whole)
        spoilt[length] = chance.randrange(256)
        path.write_bytes(spoilt)
        with pytest.raises(UserError, match="not an AdaptivePose checkpoint"):
            load_network(path)
