import torch

from pcnet_cli.nn.muon import Muon


def test_a_matrix_steps_equally_far_in_each_direction_of_its_gradient_and_the_rest_as_with_adam(device):
    torch.manual_seed(0)
    left, right = (torch.linalg.qr(torch.randn(rows, 16, device=device)).Q for rows in (25, 16))
    matrix, vector = (torch.zeros(shape, device=device, requires_grad=True) for shape in ((25, 16), (3,)))
    matrix.grad = left * torch.logspace(0, 1.5, 16, device=device) @ right.T
    vector.grad = torch.tensor([5.0, -0.1, 1], device=device)
    Muon([{"params": [matrix, vector], "lr": 0.1, "weight_decay": 0}]).step()
    torch.testing.assert_close(left.T @ matrix @ right, -0.1 * torch.eye(16, device=device), rtol=0.35, atol=1e-4)
    torch.testing.assert_close(vector, vector.new_tensor([-0.1, 0.1, -0.1]))
