import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli import nn
from pcnet_cli.models.acnn import RingBranch
from pcnet_cli.nn.annular import RingEntry, Rings
from tests.reference import acnn as reference

sizes_of_loops = st.lists(st.integers(1, 6), min_size=1, max_size=4)


def splits_of(sizes, device):
    return torch.tensor([0, *sizes], device=device).cumsum(0)


@given(sizes_of_loops)
def test_convolution_wraps_around_each_loop_whatever_its_length(device, sizes):
    torch.manual_seed(0)
    conv, features = nn.AnnularConv(2, 3).to(device), torch.randn(sum(sizes), 2, device=device)
    before, own, after = conv.weight.T.chunk(3)
    expected = [x.roll(1, 0) @ before + x @ own + x.roll(-1, 0) @ after + conv.bias for x in features.split(sizes)]
    torch.testing.assert_close(conv(features, nn.Loops.of(splits_of(sizes, device), sum(sizes))), torch.cat(expected))


@given(sizes_of_loops, st.booleans())
def test_the_first_convolution_per_point_equals_one_over_gathered_members(device, sizes, annular):
    torch.manual_seed(0)
    points, features, centres = (torch.randn(n, c, device=device) for n, c in ((7, 3), (7, 2), (len(sizes), 3)))
    members, entry = torch.randint(7, (sum(sizes),), device=device), RingEntry(2, 4, annular).to(device)
    rings = Rings.of(points, centres, members, splits_of(sizes, device), annular)
    gathered = torch.cat([features[members], points[members] - centres[rings.loops.segments.owners]], 1)
    torch.testing.assert_close(entry(features, rings), nn.AnnularConv.forward(entry, gathered, rings.loops))


@pytest.fixture
def full_rings(device):
    """A branch, 20 points with features, 4 centres, and 5 members for each."""
    torch.manual_seed(0)
    tensors = [torch.randn(size, device=device, dtype=torch.float64) for size in ((20, 3), (20, 2), (4, 3))]
    members = torch.rand(4, 20, device=device).argsort(1)[:, :5]
    return RingBranch(2, 3, annular=True).to(device).double(), *tensors, members


def run(branch, points, features, centres, members):
    splits = splits_of([members.shape[1]] * len(members), members.device)
    return branch(features, Rings.of(points, centres, members.flatten(), splits, annular=True))


def test_full_rings_give_what_conv2d_gives(full_rings):
    branch, *inputs = full_rings
    plain = reference.RingBranch(2, (3, 3, 6)).to(inputs[0])
    for conv, own in zip(plain.convs, [branch.entry, *branch.rest], strict=True):
        conv.weight.data, conv.bias.data = own.layer.weight.unflatten(1, (3, -1)).mT[:, :, None], own.layer.bias
    torch.testing.assert_close(run(*full_rings), plain(*(tensor[None] for tensor in inputs))[0])


def test_a_rings_output_depends_on_its_order_but_not_on_where_the_loop_starts(full_rings):
    *rest, members = full_rings
    torch.testing.assert_close(run(*rest, members.roll(2, 1)), run(*full_rings))
    assert not torch.allclose(run(*rest, members.flip(1)), run(*full_rings))


def test_gradients_match_finite_differences(full_rings):
    branch, points, features, centres, members = full_rings
    assert torch.autograd.gradcheck(lambda x: run(branch, points, x, centres, members), features.requires_grad_())
