import math

import torch
from hypothesis import given
from hypothesis import strategies as st

from pcnet_cli.kernels import products
from tests.strategies import rngs

cases = given(rngs, st.sampled_from([11, 70, 8, 1, 0]), st.sampled_from([(3, 5), (9, 18), (1, 1)]))


def normal(rng, device, *shape):
    return torch.tensor(rng.normal(size=shape), device=device).float()


@cases
def test_a_product_adds_one_row_to_all_or_its_own_or_its_owners_to_each(device, rng, rows, shape):
    values, matrix = normal(rng, device, rows, shape[0]), normal(rng, device, *shape)
    for count in (1, rows):
        addend = normal(rng, device, count, shape[1])
        torch.testing.assert_close(products.product(values, matrix, addend, None, -math.inf), values @ matrix + addend)
    addend, owners = normal(rng, device, 4, shape[1]), torch.tensor(rng.integers(4, size=rows), device=device)
    expected = (values @ matrix + addend[owners]).relu()
    torch.testing.assert_close(products.product(values, matrix, addend, owners, 0.0), expected)


@cases
def test_an_outer_sum_is_a_transposed_product(device, rng, rows, shape):
    left, right = (normal(rng, device, rows, width) for width in shape)
    torch.testing.assert_close(products.outer_sum(left, right), left.T @ right)
